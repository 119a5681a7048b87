// MultiplyAdd for words of four signed bytes: to each lane of `sums`, modulo
// 2^32, it adds the dot product of `inputs` and that lane of `weights`.

#if defined(DOT_DP4A)

static uint DotAdd(uint a, uint b, uint sum) {
  uint result;
  __asm__("dp4a.s32.s32 %0, %1, %2, %3;"
          : "=r"(result)
          : "r"(a), "r"(b), "r"(sum));
  return result;
}

#elif defined(DOT_KHR)

// The extension's accumulating forms saturate.
static uint DotAdd(uint a, uint b, uint sum) {
  return sum + as_uint(dot_4x8packed_ss_int(a, b));
}

#elif defined(DOT_ARM)

#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
static uint DotAdd(uint a, uint b, uint sum) {
  return sum + as_uint(arm_dot(as_char4(a), as_char4(b)));
}

#endif

#if defined(DOT_PLAIN)

#define SIGNED_BYTE(words, byte) (as_int8((words) << (24 - 8 * byte)) >> 24)

static uint8 MultiplyAdd(uint inputs, uint8 weights, uint8 sums) {
  const int4 x = convert_int4(as_char4(inputs));
  return sums + as_uint8(x.s0 * SIGNED_BYTE(weights, 0) +
                         x.s1 * SIGNED_BYTE(weights, 1) +
                         x.s2 * SIGNED_BYTE(weights, 2) +
                         x.s3 * SIGNED_BYTE(weights, 3));
}

#else

static uint8 MultiplyAdd(uint inputs, uint8 weights, uint8 sums) {
#define DOT_LANE(lane) DotAdd(inputs, weights.lane, sums.lane)
  return (uint8)(DOT_LANE(s0), DOT_LANE(s1), DOT_LANE(s2), DOT_LANE(s3),
                 DOT_LANE(s4), DOT_LANE(s5), DOT_LANE(s6), DOT_LANE(s7));
}

#endif
