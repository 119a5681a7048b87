// Multiplies a stage with wgmma, while the next stage is loaded.
//
// WGMMA is the instruction with its operands' numbers, up to the one that says
// whether it adds to the sums.

// With few stages, loading ahead matters more than queueing a second wgmma.
#define STAGES_IN_USE (STAGES > 3 || STREAMS || LOADER_WARPS ? 2 : 1)

#if !STREAMS
// The swizzle goes by address, so the pixels may start at any row.
INLINE void MultiplyRows(int sums[BLOCKS][SUMS], uint warp, uint pixel_rows,
                         uint weight_rows) {
  const ulong pixels =
      MatrixDescriptor(pixel_rows + BlockRow(warp / 4 * 4, 0) * TILE_DEPTH);
  const ulong weights = MatrixDescriptor(weight_rows);
  UNROLL for (int slot = 0; slot < SLOTS && slot * 16 < DEPTH; slot += 2) {
    UNROLL for (int block = 0; block < BLOCKS; ++block) {
      __asm__ volatile(SM90A WGMMA ", 1;\n"
                       : SUM_OPERANDS(sums[block])
                       : "l"(pixels + BlockRow(0, block) * SLOTS + slot),
                         "l"(weights + slot));
    }
  }
}
#endif

INLINE void AwaitEarlierStages(void) { AWAIT_MULTIPLIES(STAGES_IN_USE - 1); }

INLINE void AwaitSums(int sums[BLOCKS][SUMS]) {
  AWAIT_MULTIPLIES(0);
  UNROLL for (int block = 0; block < BLOCKS; ++block) PIN_SUMS(sums[block]);
}
