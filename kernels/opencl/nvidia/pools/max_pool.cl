// The maximum of a window, for pool.cl. Bytes are compared two at a time, as
// denormal halves.

#define REDUCER_PARAMETERS int low, int high
#define REDUCER_ARGUMENTS low, high

#define DEFINE_ON_HALVES(name, instruction)                       \
  INLINE uint name##Pair(uint a, uint b) {                        \
    __asm__(instruction ".f16x2 %0, %0, %1;" : "+r"(a) : "r"(b)); \
    return a;                                                     \
  }                                                               \
  INLINE uint4 name(uint4 a, uint4 b) {                           \
    return (uint4)(name##Pair(a.x, b.x), name##Pair(a.y, b.y),    \
                   name##Pair(a.z, b.z), name##Pair(a.w, b.w));   \
  }
DEFINE_ON_HALVES(Larger, "max")
DEFINE_ON_HALVES(Smaller, "min")

INLINE uint4 OddBytes(uint4 words) {
  return (uint4)(PickBytes(words.x, 0, 0x4341), PickBytes(words.y, 0, 0x4341),
                 PickBytes(words.z, 0, 0x4341), PickBytes(words.w, 0, 0x4341));
}

INLINE uint4 Reduce(Window window, REDUCER_PARAMETERS) {
  uint4 even = (low + SIGN_BIAS) * 0x10001U;
  uint4 odd = even;
  UNROLL for (int tap = 0; tap < TAPS_Y * TAPS_X; ++tap) {
    const uint4 words = LoadTap(window, tap, /*padding=*/0);
    even = Larger(even, words & 0x00FF00FF);
    odd = Larger(odd, OddBytes(words));
  }
  const uint4 most = (high + SIGN_BIAS) * 0x10001U;
  return (Smaller(even, most) | Smaller(odd, most) << 8) ^ FLIPS;
}
