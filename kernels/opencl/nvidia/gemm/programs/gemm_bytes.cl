// A GEMM's arguments, and how it stores its outputs: 8-bit ones through the
// layers that it has joined.

#if PAIRED
#define PAIR_PARAMETERS                                                    \
  global const uchar* restrict input, global const uchar* restrict addend, \
      global uchar* restrict output
#if KEEPS_SIGNS
#define TENSOR_PARAMETERS PAIR_PARAMETERS, global uchar* restrict signs
#define LOAD_ADDENDS(row) (LoadAddends(row, addend), (row)->signs = signs)
#else
#define TENSOR_PARAMETERS PAIR_PARAMETERS
#define LOAD_ADDENDS(row) LoadAddends(row, addend)
#endif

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

// `words` are the work item's run in `group` of one pixel, which may not be
// wanted.
INLINE void StoreBytes(DESTINATION output, local const uchar* lookups, Row row,
                       int group, uint words[4], OUTPUT_PARAMETERS) {
  const int channel = RunChannel(group);
  UNROLL for (int i = 0; i < RUN / 4; ++i) {
    if (FIRST_TABLE) words[i] = LookUp(words[i], lookups);
#if PAIRED
    words[i] = Combine(words[i], row.addends[group][i],
                       (PairTerms){PAIR_FIELDS(AS_ARGUMENT), PAIR_FLAGS});
#endif
    if (LAST_TABLE) words[i] = LookUp(words[i], lookups + 256);
  }
#if STAGED_OUTPUT
  *(local uint2*)(output + channel) = (uint2)(words[0], words[1]);
#else
  if (!row.wanted || (CHANNELS != TABLE_PITCH && channel >= CHANNELS)) return;
  global uchar* to = output + (row.pixel * CHANNELS + channel);
  if (RUN == 16) {
    *(global uint4*)to = (uint4)(words[0], words[1], words[2], words[3]);
  } else if (CHANNELS % 8 == 0) {
    *(global uint2*)to = (uint2)(words[0], words[1]);
  } else if (CHANNELS % 4 == 0) {
    UNROLL for (int i = 0; i < RUN; i += 4) {
      if (channel + i < CHANNELS) *(global uint*)(to + i) = words[i / 4];
    }
  } else {
    UNROLL for (int i = 0; i < RUN; ++i) {
      if (channel + i < CHANNELS) to[i] = words[i / 4] >> 8 * (i % 4);
    }
  }
#endif
}

// Four channels from `first` of a 32-bit output.
INLINE void StoreWords(global uchar* restrict output, Row row, int first,
                       int4 values) {
  if (!row.wanted) return;
  global int* to = (global int*)output + (row.pixel * CHANNELS + first);
  if (CHANNELS % 4 == 0) {
    if (first < CHANNELS) *(global int4*)to = values;
  } else {
    if (first < CHANNELS) to[0] = values.x;
    if (first + 1 < CHANNELS) to[1] = values.y;
    if (first + 2 < CHANNELS) to[2] = values.z;
    if (first + 3 < CHANNELS) to[3] = values.w;
  }
}
