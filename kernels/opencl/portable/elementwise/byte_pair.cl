// Elementwise on 8-bit operands. A work item takes sixteen elements.

// As in kernels/layers/elementwise.h.
struct ByteArithmetic {
  int formula;
  int a_zero_point;
  int b_zero_point;
  int final_offset;
  float a_scale;
  float b_scale;
  float scale;
  float offset;
  int a_multiplier;
  int b_multiplier;
  int b_shift;
  int b_sign;
  int multiplier;
  int shift;
};

// ScaleFixedPoint, in 32 bits, where GPUs are fastest.
static int8 ScaleFixedPoint(int8 value, int multiplier, int shift) {
  const int8 doubled = value * (2 << max(shift, 0));
  const int8 high = mul_hi(doubled, (int8)(multiplier)) +
                    as_int8(as_uint8(doubled) * (uint)multiplier >> 31);
  if (shift >= 0) return high;
  return (high + (1 << (-shift - 1)) + (high >> 31)) >> (int8)(-shift);
}

static int8 Steps(__constant struct ByteArithmetic* with, int8 a, int8 b) {
  if (with->formula == FUSED_SUM) {
    const float8 rest =
        fma(convert_float8(b), (float8)(with->b_scale), (float8)(with->offset));
    return convert_int8(
        rint(fma(convert_float8(a), (float8)(with->a_scale), rest)));
  }
  a -= with->a_zero_point;
  b -= with->b_zero_point;
  switch (with->formula) {
    case DEQUANTIZED_SUM:
      return RoundTiesToEven(DivideForRounding(
          Add(Multiply(convert_float8(a), (float8)(with->a_scale)),
              Multiply(convert_float8(b), (float8)(with->b_scale))),
          (float8)(with->scale)));
    case INTEGER_SUM:
      return (a * with->a_multiplier + b * with->b_multiplier +
              (1 << (with->shift - 1))) >>
             (int8)(with->shift);
    case FIXED_POINT_SUM:
      return ScaleFixedPoint(
          a * with->a_multiplier +
              with->b_sign * ScaleFixedPoint(b * (1 << 20), with->b_multiplier,
                                             with->b_shift),
          with->multiplier, with->shift);
    case FLOAT_PRODUCT:
      // A denormal scale gives no steps, flushed or not.
      return convert_int8(
          rint(convert_float8(a * b) * with->scale + with->offset));
    default:
      return ScaleFixedPoint(a * b, with->multiplier, with->shift);
  }
}

static uchar8 BroadcastOctet(__global const uchar* data, uint index, uint count,
                             int repeats, uint4 sizes) {
  if (MeetsAnOctet(repeats, sizes)) {
    return (
        (__global const uchar8*)data)[OperandIndex(index, repeats, sizes) / 8];
  }
  return GatherBytes(data, MetIndices(index, count, repeats, sizes));
}

// What the `count` elements of the output from `index` meet.
static int16 LoadOperand(int type, __global const uchar* data, uint index,
                         uint count, int repeats, uint4 sizes) {
  uchar16 bytes = (uchar16)(0);
  if (repeats == 0) {
    bytes = ((__global const uchar16*)data)[index / 16];
  } else {
    bytes.lo = BroadcastOctet(data, index, min(count, 8u), repeats, sizes);
    if (count > 8)
      bytes.hi = BroadcastOctet(data, index + 8, count - 8, repeats, sizes);
  }
  return type == TYPE_INT8 ? convert_int16(as_char16(bytes))
                           : convert_int16(bytes);
}

KERNEL void run(PAIR_TENSORS, __constant struct ByteArithmetic* with,
                int elements, int height, int width, int channels,
                int input_repeats, int other_repeats, int type, int swapped,
                int lowest, int highest) {
  const uint index = get_global_id(0) * 16;
  if (index >= (uint)elements) return;
  const uint count = min(elements - index, 16u);
  const uint4 sizes = (uint4)(height, width, channels, 0);
  const int16 first =
      LoadOperand(type, input, index, count, input_repeats, sizes);
  const int16 second =
      LoadOperand(type, other, index, count, other_repeats, sizes);
  const int16 a = swapped ? second : first;
  const int16 b = swapped ? first : second;
  const int8 offset = (int8)(with->final_offset);
  const uint16 bytes =
      (uint16)(ToBytes(Steps(with, a.lo, b.lo), offset, lowest, highest),
               ToBytes(Steps(with, a.hi, b.hi), offset, lowest, highest));
  StoreSixteen(convert_uchar16(bytes), output, index, count);
}
