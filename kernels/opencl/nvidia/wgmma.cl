// What every kernel on Hopper's wgmma needs. The instruction reads its weights
// from local memory by itself, and runs on while the warps do other work.
//
// TILE_DEPTH          The bytes in a row of those weights.
// SM90A               Hides an instruction from the first build.
// SUM_OPERANDS(sums)  Lists the registers of one instruction's sums.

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

// Waits for all but the last `pending` groups of instructions.
#define AWAIT_MULTIPLIES(pending)                                             \
  __asm__ volatile(SM90A "wgmma.wait_group.sync.aligned %0;\n" ::"n"(pending) \
                   : "memory")

// Keeps the compiler from moving any use of `sums` across this point.
#define PIN_SUMS(sums) __asm__ volatile("" : SUM_OPERANDS(sums)::"memory")

// With four words of pixels in registers. `adds` is 0 or 1 as a literal.
#define MULTIPLY_WORDS(instruction, adds, sums, a, b, c, d, weights) \
  __asm__ volatile(SM90A instruction ", " #adds ";\n"                \
                   : SUM_OPERANDS(sums)                              \
                   : "r"(a), "r"(b), "r"(c), "r"(d), "l"(weights))
