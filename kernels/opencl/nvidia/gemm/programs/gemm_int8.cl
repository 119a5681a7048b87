// What an int8 GEMM's sums start from, and how they are stored.

#define BIT_OUTPUT 0

INLINE int4 InitialSums(global const int* restrict tables, int channel) {
  return TableEntries(tables, BIAS_TABLE, channel);
}

// What StoreRun needs to know of a pixel.
INLINE int ClassOf(Geometry geometry, Corner corner) { return 0; }

// For a 32-bit output, whose activation is a RELU, a RELU6 or none.
INLINE int4 WordsOf(int4 totals, int4 scales) {
  if (!FLOAT_OUTPUT) return RELU ? max(totals, 0) : totals;
  float4 reals = ExactProduct(convert_float4(totals), as_float4(scales));
  if (RELU || RELU6) reals = reals < 0 ? 0 : reals;
  return as_int4(RELU6 ? (reals > 6 ? 6 : reals) : reals);
}

// Stores the work item's run in `group` of one pixel, if that is wanted.
INLINE void StoreRun(DESTINATION output, global const int* restrict tables,
                     local const uchar* lookups, Row row, int group,
                     const int4 sums[RUN / 4], int input_sum,
                     OUTPUT_PARAMETERS) {
  const int channel = RunChannel(group);
  uint words[4];
  UNROLL for (int i = 0; i < RUN / 4; ++i) {
    const int first = channel + 4 * i;
    uint4 total = as_uint4(sums[i]);
    if (INPUT_SUMS)
      total +=
          as_uint4(TableEntries(tables, FACTOR_TABLE, first)) * (uint)input_sum;
#if !BYTE_OUTPUT
    StoreWords(
        output, row, first,
        WordsOf(as_int4(total), TableEntries(tables, SCALE_TABLE, first)));
#endif
    words[i] =
        Requantize(as_int4(total), TableEntries(tables, SCALE_TABLE, first),
                   TableEntries(tables, SHIFT_TABLE, first),
                   (OutputTerms){zero_point, low, high, OUTPUT_FLAGS});
  }
  if (BYTE_OUTPUT)
    StoreBytes(output, lookups, row, group, words, OUTPUT_ARGUMENTS);
}
