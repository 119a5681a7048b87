// Elementwise on floats. A work item takes eight elements.

// What the `count` elements of the output from `index` meet.
static float8 LoadOperand(int type, __global const uchar* data, uint index,
                          uint count, int repeats, uint4 sizes) {
  if (repeats == 0) return LoadFloatOctet(type, data, index / 8);
  if (MeetsAnOctet(repeats, sizes)) {
    return LoadFloatOctet(type, data, OperandIndex(index, repeats, sizes) / 8);
  }
  return GatherFloats(type, data, MetIndices(index, count, repeats, sizes));
}

static float8 Combine(int op, float8 a, float8 b) {
  if (op == OPERATOR_ADD) return Add(a, b);
  if (op == OPERATOR_SUBTRACT) return Add(a, as_float8(as_uint8(b) ^ SIGN_BIT));
  if (op == OPERATOR_DIVIDE) return a / b;
  if (op == OPERATOR_MINIMUM) return select(a, b, IsLess(b, a) | isnan(b));
  if (op == OPERATOR_MAXIMUM) return select(a, b, IsLess(a, b) | isnan(b));
  const float8 product = Multiply(a, b);
  return op == OPERATOR_MULTIPLY ? product : select(a, product, IsNegative(a));
}

KERNEL void run(PAIR_TENSORS, int elements, int height, int width, int channels,
                int input_repeats, int other_repeats, int type, int swapped,
                int op, int activation) {
  const uint index = get_global_id(0) * 8;
  if (index >= (uint)elements) return;
  const uint count = min(elements - index, 8u);
  const uint4 sizes = (uint4)(height, width, channels, 0);
  const float8 first =
      LoadOperand(type, input, index, count, input_repeats, sizes);
  const float8 second =
      LoadOperand(type, other, index, count, other_repeats, sizes);
  const float8 result =
      Combine(op, swapped ? second : first, swapped ? first : second);
  StoreResults(type, Activate(activation, result), output, index, count);
}
