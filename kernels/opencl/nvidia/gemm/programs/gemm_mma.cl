// Multiplies a stage with mma.sync, from Ampere on. MMA_SHAPE and MMA_TYPES
// name the instruction, which takes 32 bytes of the depth.

// The stages that are still being read when the next is loaded.
#define STAGES_IN_USE 1

INLINE void LoadMatrices(uint fragment[4], uint from) {
  __asm__ volatile(
      "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
      : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]),
        "=r"(fragment[3])
      : "r"(from)
      : "memory");
}

INLINE void Multiply(int sums[4], const uint pixels[4], const uint weights[2]) {
  __asm__ volatile(
      "mma.sync.aligned.m16n8" MMA_SHAPE ".row.col." MMA_TYPES
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(pixels[0]), "r"(pixels[1]), "r"(pixels[2]), "r"(pixels[3]),
        "r"(weights[0]), "r"(weights[1]));
}

INLINE void MultiplyRows(int sums[BLOCKS][SUMS], uint warp, uint pixel_rows,
                         uint weight_rows) {
  const uint lane = (uint)get_local_id(0) % 32;
  UNROLL for (int slot = 0; slot < SLOTS && slot * 16 < DEPTH; slot += 2) {
    uint pixels[BLOCKS][4];
    UNROLL for (int block = 0; block < BLOCKS; ++block) {
      LoadMatrices(pixels[block], pixel_rows +
                                      BlockRow(warp, block) * TILE_DEPTH +
                                      SlotOffset(lane % 16, slot + lane / 16));
    }
    UNROLL for (int column = 0; column < WARP_CHANNELS + SUM_ROWS;
                column += 16) {
      const bool counts = column == WARP_CHANNELS;
      const int row = counts ? TILE_CHANNELS : WarpChannel(warp) + column;
      uint weights[4];
      LoadMatrices(weights, weight_rows + row * TILE_DEPTH +
                                SlotOffset(lane % 8 + lane / 16 * 8,
                                           slot + lane / 8 % 2));
      UNROLL for (int block = 0; block < BLOCKS; ++block) {
        Multiply(sums[block] + column / 2, pixels[block], weights);
        if (!counts)
          Multiply(sums[block] + column / 2 + 4, pixels[block], weights + 2);
      }
    }
  }
}

// Only wgmma has to do anything for these.
INLINE void RevealStage(void) {}
INLINE void OpenMultiplies(void) {}
INLINE void CommitMultiplies(void) {}
INLINE void AwaitEarlierStages(void) {}
INLINE void AwaitSums(int sums[BLOCKS][SUMS]) {}
