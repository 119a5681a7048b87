// What an int8 GEMM's sums start from, and how they are stored.

#if PAIRED
#define TENSOR_PARAMETERS                                                  \
  global const uchar* restrict input, global const uchar* restrict addend, \
      global uchar* restrict output
#define LOAD_ADDENDS(row) LoadAddends(row, addend)

#define PAIR_FIELDS(field)                                                     \
  field(a_factor), field(b_factor), field(factor), field(offset),              \
      field(a_zero_point), field(b_zero_point), field(b_shift), field(b_sign), \
      field(shift), field(final_offset), field(lowest), field(highest)
#define AS_PARAMETER(name) int name
#define AS_ARGUMENT(name) name
#define OUTPUT_PARAMETERS \
  int zero_point, int low, int high, PAIR_FIELDS(AS_PARAMETER)
#define OUTPUT_ARGUMENTS zero_point, low, high, PAIR_FIELDS(AS_ARGUMENT)

// In PTX, so that the loads stay ahead of the wait for the sums.
INLINE void LoadAddends(Row* row, global const uchar* restrict addend) {
  UNROLL for (int group = 0; group < GROUPS; ++group) {
    const int channel = RunChannel(group);
    const bool there =
        row->wanted && (CHANNELS % TILE_CHANNELS == 0 || channel < CHANNELS);
    global const uchar* from =
        addend + (there ? row->pixel * CHANNELS + channel : 0);
    uint* words = row->addends[group];
    if (RUN == 16) {
      __asm__ volatile("ld.global.v4.b32 {%0, %1, %2, %3}, [%4];"
                       : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]),
                         "=r"(words[3])
                       : "l"(from));
    } else {
      __asm__ volatile("ld.global.v2.b32 {%0, %1}, [%2];"
                       : "=r"(words[0]), "=r"(words[1])
                       : "l"(from));
    }
  }
}
#else
#define TENSOR_PARAMETERS \
  global const uchar* restrict input, global uchar* restrict output
#define LOAD_ADDENDS(row)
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
                   (OutputTerms){zero_point, low, high, OUTPUT_FLAGS});
    if (FIRST_TABLE) words[i] = LookUp(words[i], LOOKUPS(tables));
#if PAIRED
    words[i] = Combine(words[i], row.addends[group][i],
                       (PairTerms){PAIR_FIELDS(AS_ARGUMENT), PAIR_FLAGS});
#endif
    if (LAST_TABLE) words[i] = LookUp(words[i], LOOKUPS(tables) + 256);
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
