// The average of a window, for pool.cl, as kernels/reference does it. Sums of
// integers are taken in floats too, with an `input_scale` of 1.
//
// QUOTIENT      Whether the method is kQuotient, or else kDequantizedAffine.
//               That becomes kFloatScale where the window is the whole image,
//               which a `whole_scale` other than 0 says.
// OUTPUT_FLAGS  The flags of OutputTerms.

#define REDUCER_FIELDS(field)                                            \
  field(zero_point), field(low), field(high), field(input_zero_point),   \
      field(input_scale), field(output_scale), field(output_reciprocal), \
      field(whole_scale), field(first_row), field(end_row),              \
      field(first_column), field(end_column)
#define REDUCER_PARAMETERS REDUCER_FIELDS(AS_PARAMETER)
#define REDUCER_ARGUMENTS REDUCER_FIELDS(AS_ARGUMENT)

// How many of the taps from `start` lie in [first, end).
INLINE int TapsBetween(int start, int taps, int dilation, int first, int end) {
  int count = 0;
  UNROLL for (int tap = 0; tap < taps; ++tap) {
    count += start + tap * dilation >= first && start + tap * dilation < end;
  }
  return count;
}

// Of `sums` of `count` elements less their zero point.
INLINE uint AverageOf(float4 sums, int count, REDUCER_PARAMETERS) {
  OutputTerms output = {zero_point, low, high, OUTPUT_FLAGS};
  const float reciprocal = ExactQuotientLane(1, count);
  if (QUOTIENT) {
    const float4 totals = sums + (float)(count * input_zero_point);
    // The last half keeps the product clear of every integer.
    const float4 raised = totals + copysign((float4)(count / 2 + 0.5f), totals);
    return ClampAndPack(convert_int4(raised * reciprocal), output);
  }
  if (whole_scale != 0)
    return RoundToBytes(ExactProduct(sums, FloatsOf(whole_scale)), output);
  const float4 steps =
      QuotientBy(QuotientBy(sums, (float)count, reciprocal),
                 FloatsOf(output_scale), FloatsOf(output_reciprocal));
  output.zero_point = 0;
  return RoundToBytes(ExactSum(steps, (float)zero_point), output);
}

INLINE uint4 Reduce(Window window, REDUCER_PARAMETERS) {
  const int raised_zero = input_zero_point + SIGN_BIAS;
  float4 sums[4] = {0};
  UNROLL for (int tap = 0; tap < TAPS_Y * TAPS_X; ++tap) {
    const uint4 loaded = LoadTap(window, tap, raised_zero);
    const uint words[4] = {loaded.x, loaded.y, loaded.z, loaded.w};
    UNROLL for (int i = 0; i < 4; ++i) {
      const float4 steps = FloatSteps(words[i], raised_zero);
      const float4 reals =
          QUOTIENT ? steps : ExactProduct(steps, FloatsOf(input_scale));
      sums[i] = tap == 0 ? reals : ExactSum(sums[i], reals);
    }
  }
  const int count =
      max(TapsBetween(window.top, TAPS_Y, DILATION_Y, first_row, end_row) *
              TapsBetween(window.left, TAPS_X, DILATION_X, first_column,
                          end_column),
          1);
#define AVERAGE(i) AverageOf(sums[i], count, REDUCER_ARGUMENTS)
  return (uint4)(AVERAGE(0), AVERAGE(1), AVERAGE(2), AVERAGE(3));
}
