// The BIT output of gemm_binary.cl in two instructions for each bit, on pairs
// of 16-bit numbers. A depth that streams is shallow enough for those. A pair
// is a channel of a run's first half and one of its second.

#if BIT_OUTPUT
#define PAIRS (RUN / 2)

// Raised by 2^15, so that a number's top bit is the output.
INLINE void LoadPairs(uint pairs[GROUPS][PAIRS],
                      global const int* restrict tables, Row row) {
  UNROLL for (int group = 0; group < GROUPS; ++group) {
    global const int4* constants =
        ConstantsOf(tables, row, RunChannel(HasGroup(group) ? group : 0));
    UNROLL for (int i = 0; i < PAIRS; i += 4) {
      const uint4 four = as_uint4(constants[i / 4]) +
                         (as_uint4(constants[(PAIRS + i) / 4]) << 16) +
                         0x80008000;
      pairs[group][i] = four.x;
      pairs[group][i + 1] = four.y;
      pairs[group][i + 2] = four.z;
      pairs[group][i + 3] = four.w;
    }
  }
}

// In PTX, or the compiler would share out a pair's terms in more instructions.
INLINE uint MultiplyAdd(uint a, uint b, uint c) {
  uint sum;
  __asm__("mad.lo.u32 %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(b), "r"(c));
  return sum;
}

INLINE void StoreSigns(const int sums[SUMS], const uint pairs[2][GROUPS][PAIRS],
                       const Row rows[2], global uchar* restrict output) {
  UNROLL for (int group = 0; group < GROUPS; ++group) {
    if (!HasGroup(group)) break;
    // A byte for each half of each row's run.
    uint bits = 0;
    UNROLL for (int i = 0; i < PAIRS; ++i) {
      uint dots[2];
      UNROLL for (int row = 0; row < 2; ++row) {
        const uint high = MultiplyAdd(sums[SumIndex(group, row, PAIRS + i)],
                                      2 << 16, pairs[row][group][i]);
        dots[row] = MultiplyAdd(sums[SumIndex(group, row, i)], 2, high) -
                    sums[InputSumIndex(row)] * 0x10001U;
      }
      // This selector fills each byte with the top bit of a number.
      bits |= PickBytes(dots[0], dots[1], 0xFDB9) & 0x01010101U << i;
    }
    if (RUN == 8) bits |= bits >> 4;
    StoreBits(output, rows[0], RunChannel(group), bits);
    StoreBits(output, rows[1], RunChannel(group), bits >> 16);
  }
}
#endif
