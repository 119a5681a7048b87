// Unary. A work item takes eight elements.

KERNEL void run(__global const uchar* input, __global uchar* output,
                int elements, int input_type, int output_type, int takes_sign,
                int zero_point, int sign_of_zero, FUNCTION_PARAMETERS) {
  const uint index = get_global_id(0) * 8;
  if (index >= (uint)elements) return;
  const uint count = min(elements - index, 8u);
  float8 x = Is8Bit(input_type)
                 ? convert_float8(Load8Bit(input_type, input, index, count) -
                                  zero_point)
                 : LoadFloats(input_type, input, index, count);
  if (takes_sign) {
    const float8 not_above = select((float8)(-1), (float8)(sign_of_zero),
                                    SignIsSet(x, /*zero_is_positive=*/1));
    x = select(not_above, (float8)(1), IsPositive(x));
  }
  StoreResults(output_type, APPLY_UNARY(x), output, index, count);
}
