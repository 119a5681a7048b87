// Multiplies a stage with Hopper's wgmma, which reads local memory by itself
// and runs on while the next stage is loaded.
//
// WGMMA is the instruction with its operands' numbers, up to the one that says
// whether it adds to the sums. SUM_OPERANDS(sums) lists a block's registers.
// SM90A hides an instruction from the first build.

// With few stages, loading ahead matters more than queueing a second wgmma.
#define STAGES_IN_USE (STAGES > 3 || STREAMS || LOADER_WARPS ? 2 : 1)

// The rows from `address`: its 16-byte index, the distance between groups of
// eight rows, and the width of the swizzle.
INLINE ulong MatrixDescriptor(uint address) {
  const ulong swizzle = TILE_DEPTH == 128 ? 1 : TILE_DEPTH == 64 ? 2 : 3;
  return (address & 0x3FFFF) >> 4 | 1 << 16 |
         (ulong)(8 * TILE_DEPTH / 16) << 32 | swizzle << 62;
}

// wgmma does not see what was loaded until this.
INLINE void RevealStage(void) {
  __asm__ volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

INLINE void OpenMultiplies(void) {
  __asm__ volatile(SM90A "wgmma.fence.sync.aligned;\n" ::: "memory");
}

INLINE void CommitMultiplies(void) {
  __asm__ volatile(SM90A "wgmma.commit_group.sync.aligned;\n" ::: "memory");
}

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

INLINE void AwaitEarlierStages(void) {
  __asm__ volatile(
      SM90A "wgmma.wait_group.sync.aligned %0;\n" ::"n"(STAGES_IN_USE - 1)
      : "memory");
}

// Also keeps the compiler from moving any use of the sums across this point.
INLINE void AwaitSums(int sums[BLOCKS][SUMS]) {
  __asm__ volatile(SM90A "wgmma.wait_group.sync.aligned 0;\n" ::: "memory");
  UNROLL for (int block = 0; block < BLOCKS; ++block) {
    __asm__ volatile("" : SUM_OPERANDS(sums[block])::"memory");
  }
}
