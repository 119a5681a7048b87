// What an int8 GEMM's sums start from, and how they are stored.

#if JOINED
#define OUTPUT_PARAMETERS int zero_point, int low, int high, SUM_PARAMETERS
#define OUTPUT_ARGUMENTS zero_point, low, high, SUM_ARGUMENTS
#else
#define OUTPUT_PARAMETERS int zero_point, int low, int high
#define OUTPUT_ARGUMENTS zero_point, low, high
#endif

#define BIT_OUTPUT 0

INLINE int4 InitialSums(global const int* restrict tables, int channel) {
  return TableEntries(tables, BIAS_TABLE, channel);
}

// What StoreRun needs to know of a pixel.
INLINE int ClassOf(Geometry geometry, Corner corner) { return 0; }

// Stores the work item's run in `group` of one pixel, if that is wanted.
INLINE void StoreRun(global uchar* restrict output,
                     global const int* restrict tables, Row row, int group,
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
    words[i] =
        Requantize(as_int4(total), TableEntries(tables, SCALE_TABLE, first),
                   TableEntries(tables, SHIFT_TABLE, first),
                   (OutputRange){zero_point, low, high});
#if JOINED
    words[i] = AddWords(words[i], row.addends[group][i], SUM_ARGUMENTS);
#endif
  }
  if (!row.wanted || (CHANNELS != TABLE_PITCH && channel >= CHANNELS)) return;
  global uchar* to = output + (row.pixel * CHANNELS + channel);
  if (RUN == 16) {
    *(global uint4*)to = (uint4)(words[0], words[1], words[2], words[3]);
  } else if (CHANNELS % 8 == 0) {
    *(global uint2*)to = (uint2)(words[0], words[1]);
  } else {
    UNROLL for (int i = 0; i < RUN; ++i) {
      if (channel + i < CHANNELS) to[i] = words[i / 4] >> 8 * (i % 4);
    }
  }
}
