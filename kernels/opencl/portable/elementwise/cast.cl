// Cast. A work item takes eight elements.

static int8 LoadIntegers(int type, __global const uchar* data, uint index,
                         uint count) {
  if (type == TYPE_INT32)
    return as_int8(LoadFloats(TYPE_FLOAT32, data, index, count));
#define LONG_AT(i) ((__global const long*)data)[i]
  const uint8 indices = LaneIndices(index, count);
  return convert_int8_sat(MAP_LANES(long8, LONG_AT, indices));
}

KERNEL void run(__global const uchar* input, __global uchar* output,
                int elements, int input_type, int output_type) {
  const uint index = get_global_id(0) * 8;
  if (index >= (uint)elements) return;
  const uint count = min(elements - index, 8u);
  float8 reals;
  int8 wholes;
  if (IsFloat(input_type)) {
    reals = LoadFloats(input_type, input, index, count);
    wholes = convert_int8(clamp(select(reals, (float8)(0), isnan(reals)),
                                -0x1p31f, 0x1.fffffep30f));
  } else {
    wholes = LoadIntegers(input_type, input, index, count);
    reals = convert_float8(wholes);
  }
  if (IsFloat(output_type)) {
    StoreResults(output_type, reals, output, index, count);
  } else if (output_type == TYPE_INT32) {
    StoreWords(as_uint8(wholes), output, index, count);
  } else {
    __global long* first = (__global long*)output + index;
    FOR_LANES(STORE_LANE, wholes, count);
  }
}
