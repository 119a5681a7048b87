// From sums to output values, exactly as in kernels/reference/output_stage.cc.
// Integer bounds are vectors because Oclgrind misreads scalar ones.

// Past this, every zero point leaves the 8-bit range.
#define FAR_OUTSIDE 512

// Both keep NaN and -0.
static float8 Relu(float8 x) { return select(x, (float8)(0), IsNegative(x)); }
static float8 Relu6(float8 x) { return select(Relu(x), (float8)(6), x > 6.f); }

// The same operations as Exp of kernels/cpu/simd/activation.h.
static float8 Exp(float8 x) {
  const float8 shifted = x * 1.44269504f + 0x1.8p23f;
  const float8 n = shifted - 0x1.8p23f;
  const float8 r = x - n * 0.693359375f + n * 2.12194440e-4f;
  // The floats nearest to 1 / 7, 1 / 6 and so on.
  const float inverses[] = {0x1.24924ap-3f,
                            0x1.555556p-3f,
                            0x1.99999ap-3f,
                            0.25f,
                            0x1.555556p-2f,
                            0.5f,
                            1.f};
  float8 series = 1.f;
#pragma unroll
  for (int i = 0; i < 7; ++i) series = 1.f + series * (r * inverses[i]);
  return series * as_float8((as_uint8(shifted) + 127) << 23);
}

static float8 Activate(int activation, float8 x) {
  switch (activation) {
    case ACTIVATION_RELU:
      return Relu(x);
    case ACTIVATION_RELU6:
      return Relu6(x);
    case ACTIVATION_HARD_SWISH:
      // The float nearest to 1 / 6.
      return Multiply(Multiply(x, Relu6(x + 3.f)), (float8)(0x1.555556p-3f));
    case ACTIVATION_SIGMOID:
      return select(1.f / (1.f + Exp(clamp(-x, -87.f, 87.f))), x, isnan(x));
    default:
      return x;
  }
}

// Lanes are -1 where `x` counts as +1.
static int8 SignIsSet(float8 x, int zero_is_positive) {
  return zero_is_positive ? ~(IsNegative(x) | isnan(x)) : IsPositive(x);
}

static float8 ClampSteps(float8 steps) {
  return clamp(steps, (float)-FAR_OUTSIDE, (float)FAR_OUTSIDE);
}

// NaN is no steps.
static int8 RoundTiesToEven(float8 steps) {
  return convert_int8(
      rint(ClampSteps(select(steps, (float8)(0), isnan(steps)))));
}

static uint8 ToBytes(int8 steps, int8 zero_points, int lowest, int highest) {
  return as_uint8(clamp(steps + zero_points, (int8)(lowest), (int8)(highest)));
}

// As kernels/layers/conv.h's Quantize.
static uint8 QuantizeOctet(float8 values, float8 scales, int8 zero_points,
                           int multiplies, int ties_away, int lowest,
                           int highest) {
  float8 steps =
      multiplies ? Multiply(values, scales) : DivideForRounding(values, scales);
  if (ties_away) steps = round(steps);
  return ToBytes(RoundTiesToEven(steps), zero_points, lowest, highest);
}

// Rounds twice: the high half of the product with ties up, then its shift with
// ties away from zero.
static long8 ScaleGemmlowp(long8 acc, long8 multipliers, int8 shifts) {
  const long8 left = convert_long8(max(shifts, (int8)(0)));
  const long8 right = convert_long8(max(-shifts, (int8)(0)));
  const long8 raised = clamp(acc << left, (long8)(INT_MIN), (long8)(INT_MAX));
  const long8 high = (raised * multipliers + (1l << 30)) >> 31;
  const long8 magnitude =
      (as_long8(abs(high)) + ((long8)(1) << right >> 1)) >> right;
  return select(magnitude, -magnitude, high < 0l);
}

static long8 ScaleTfliteSingle(long8 acc, long8 multipliers, int8 shifts) {
  const long8 right = convert_long8(31 - shifts);
  return (acc * multipliers + ((long8)(1) << (right - 1l))) >> right;
}

// rha(acc * M) in float64, for the two words of a positive, normal M. The
// product has up to 84 bits. Its rounding to 53 matters only where that reaches
// a half, which is even, so adding half of the last place stands for it.
static long8 ScaleFloat64(int8 acc, uint8 low_word, uint8 high_word) {
  const ulong8 magnitude = convert_ulong8(abs(acc));
  const ulong8 low = magnitude * convert_ulong8(low_word);
  const ulong8 high =
      magnitude * convert_ulong8((high_word & 0xFFFFFu) | 0x100000u) +
      (low >> 32);
  // The product has 32 bits more than `high`.
  const ulong8 dropped = sub_sat((ulong8)(64 + 32 - 53), clz(high));
  const ulong8 carry =
      ((low & 0xFFFFFFFFul) + ((ulong8)(1) << dropped >> 1)) >> 32;
  const ulong8 right = convert_ulong8(
      clamp(1023 + 52 - 32 - as_int8(high_word >> 20), (int8)(1), (int8)(62)));
  const long8 steps =
      as_long8((high + carry + ((ulong8)(1) << right >> 1)) >> right);
  return select(steps, -steps, convert_long8(acc) < 0l);
}

static int8 NarrowSteps(long8 steps) {
  return convert_int8(
      clamp(steps, (long8)(-FAR_OUTSIDE), (long8)(FAR_OUTSIDE)));
}

static int8 WrappingSum(int8 a, int8 b) {
  return as_int8(as_uint8(a) + as_uint8(b));
}

// An 8-bit output before its zero point and its clamp.
static int8 Requantize(__constant struct ConvSettings* layer,
                       __global const struct OctetSettings* octet, int8 dots,
                       int8 biases) {
  const int rounding = layer->rounding;
  const int8 acc = WrappingSum(dots, biases);
  if (rounding == ROUNDING_GEMMLOWP || rounding == ROUNDING_TFLITE_SINGLE) {
    const long8 multipliers = convert_long8(octet->multipliers);
    const long8 steps =
        rounding == ROUNDING_GEMMLOWP
            ? ScaleGemmlowp(convert_long8(acc), multipliers, octet->shifts)
            : ScaleTfliteSingle(convert_long8(acc), multipliers, octet->shifts);
    return NarrowSteps(steps);
  }
  if (rounding == ROUNDING_FLOAT64) {
    return NarrowSteps(ScaleFloat64(acc, as_uint8(octet->multipliers),
                                    as_uint8(octet->shifts)));
  }
  if (rounding == ROUNDING_MEGENGINE) {
    const float8 real = Add(Multiply(convert_float8(dots), octet->scales),
                            Multiply(convert_float8(biases), octet->scales));
    return convert_int8(round(ClampSteps(Multiply(
        Activate(layer->activation, real), (float8)(layer->output_scale)))));
  }
  const float8 real =
      rounding == ROUNDING_MNN ? convert_float8_rtp(acc) : convert_float8(acc);
  // A denormal scale gives no steps, flushed or not.
  return RoundTiesToEven(real * octet->scales);
}

// For an INT16 or an INT32 output.
static void StoreIntegers(__constant struct ConvSettings* layer, int8 acc,
                          __global uchar* output, uint index, uint count) {
  if (layer->output_type == TYPE_INT16) {
    StoreShorts(as_uint8(acc), output, index, count);
  } else {
    const int lowest = layer->activation == ACTIVATION_RELU ? 0 : INT_MIN;
    StoreWords(as_uint8(max(acc, (int8)(lowest))), output, index, count);
  }
}
