// NVIDIA instructions that OpenCL C has no name for.

#pragma OPENCL FP_CONTRACT OFF

#define INLINE static inline __attribute__((always_inline))
// Arrays stay in registers only if every loop over them is unrolled.
#define UNROLL _Pragma("unroll")
#define ROLL _Pragma("unroll 1")

#define DIVISOR_PARAMETERS(name) \
  int name, int name##_multiplier, int name##_shift
#define DIVISOR(name) {name, name##_multiplier, name##_shift}

// Returns the quotient and leaves the remainder in `number`.
INLINE uint Divide(uint* number, Divisor divisor) {
  const uint quotient =
      mul_hi(*number << 1, divisor.multiplier) >> divisor.shift;
  *number -= quotient * divisor.value;
  return quotient;
}

INLINE uint Lane(void) { return (uint)get_local_id(0) % 32; }

INLINE uint FromLane(uint value, uint lane) {
  __asm__ volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;"
                   : "+r"(value)
                   : "r"(lane));
  return value;
}

INLINE uint FromFirstLane(uint value) { return FromLane(value, 0); }

// The work item's warp, such that the compiler knows it for the same in all.
INLINE uint UniformWarp(void) {
  return FromFirstLane((uint)get_local_id(0) / 32);
}

// Picks four of the eight bytes of `low` and `high`, by nibbles of `selector`.
INLINE uint PickBytes(uint low, uint high, uint selector) {
  uint bytes;
  __asm__("prmt.b32 %0, %1, %2, %3;"
          : "=r"(bytes)
          : "r"(low), "r"(high), "r"(selector));
  return bytes;
}

// The low word of (high, low) >> bits % 32.
INLINE uint FunnelRight(uint low, uint high, uint bits) {
  uint word;
  __asm__("shf.r.wrap.b32 %0, %1, %2, %3;"
          : "=r"(word)
          : "r"(low), "r"(high), "r"(bits));
  return word;
}

// A mask of the bytes that lie in a row, of the word `in_row` bytes into it.
INLINE uint BytesInRow(int in_row, int row_bytes) {
  const int before = clamp(-in_row, 0, 4);
  const int through = clamp(row_bytes - in_row, 0, 4);
  return (uint)(~0UL << 8 * before & ~(~0UL << 8 * through));
}

// Adds to the sums of 16 channels by 8 pixels, whose bytes are of `type`.
#define MULTIPLY_PIXELS(type, sums, weights, pixels)                         \
  __asm__ volatile(                                                          \
      "mma.sync.aligned.m16n8k32.row.col.s32.s8." type                       \
      ".s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])           \
      : "r"(weights.x), "r"(weights.y), "r"(weights.z), "r"(weights.w),      \
        "r"(pixels.x), "r"(pixels.y))

// Copies to local memory that do not pass through registers.
#define COPY(cache, to, from, bytes)                           \
  __asm__ volatile("cp.async." cache                           \
                   ".shared.global [%0], [%1], %2;" ::"r"(to), \
                   "l"(from), "n"(bytes)                       \
                   : "memory")

INLINE void CommitCopies(void) {
  __asm__ volatile("cp.async.commit_group;" ::: "memory");
}

#define AWAIT_COPIES(pending) \
  __asm__ volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")
