// Hands a work item's sums to an output (gemm_int8.cl or gemm_binary.cl), a run
// at a time.

// A tile's spare channels read on into the next table.
INLINE void StartSums(int sums[BLOCKS][SUMS],
                      global const int* restrict tables) {
  UNROLL for (int i = 0; i < SUMS / 2; i += 4) {
    int4 initial = 0;
    if (i < WARP_CHANNELS / 4)
      initial = InitialSums(tables, RunChannel(i / RUN) + i % RUN);
    UNROLL for (int row = 0; row < 2 * BLOCKS; ++row) {
      sums[row / 2][SumIndex(0, row % 2, i)] = initial.x;
      sums[row / 2][SumIndex(0, row % 2, i + 1)] = initial.y;
      sums[row / 2][SumIndex(0, row % 2, i + 2)] = initial.z;
      sums[row / 2][SumIndex(0, row % 2, i + 3)] = initial.w;
    }
  }
  AwaitSums(sums);
}

INLINE void StoreSums(const int sums[BLOCKS][SUMS], const Row rows[2 * BLOCKS],
                      global uchar* restrict output, local uchar* staging,
                      global const int* restrict tables,
                      local const uchar* lookups, OUTPUT_PARAMETERS) {
  UNROLL for (int group = 0; group < GROUPS; ++group) {
    if (!HasGroup(group)) break;
    UNROLL for (int row = 0; row < 2 * BLOCKS; ++row) {
      const int* block = sums[row / 2];
      int4 run[RUN / 4];
      UNROLL for (int i = 0; i < RUN; i += 4) {
        run[i / 4] = (int4)(block[SumIndex(group, row % 2, i)],
                            block[SumIndex(group, row % 2, i + 1)],
                            block[SumIndex(group, row % 2, i + 2)],
                            block[SumIndex(group, row % 2, i + 3)]);
      }
      StoreRun(DESTINATION_OF(output, staging, row), tables, lookups, rows[row],
               group, run, block[InputSumIndex(row % 2)], OUTPUT_ARGUMENTS);
    }
  }
#if STAGED_OUTPUT
  MeetWarp();
  UNROLL for (int row = 0; row < 2 * BLOCKS; ++row)
      StoreStagedRows(StagedRow(staging, row), rows[row], output);
  MeetWarp();
#endif
}
