// From int8 sums to 8-bit outputs, four channels at a time.
//
// TABLE_PITCH   The entries of each per-channel table.
// OUTPUT_FLAGS  The flags of OutputTerms, in a kernel for one layer.

// The tables, in order. A scale is a float, or a fixed-point multiplier.
#define BIAS_TABLE 0
#define SCALE_TABLE 1
#define SHIFT_TABLE 2
// -zw, which multiplies the sum of the inputs.
#define FACTOR_TABLE 3

INLINE int4 TableEntries(global const int* restrict tables, int table,
                         int channel) {
  return *(global const int4*)(tables + table * TABLE_PITCH + channel);
}

#define PACK(type)                                             \
  __asm__("{ .reg .b32 upper; cvt.pack.sat." type              \
          ".s32.b32 upper, %4, %3, 0;"                         \
          "cvt.pack.sat." type ".s32.b32 %0, %2, %1, upper; }" \
          : "=r"(bytes)                                        \
          : "r"(values.x), "r"(values.y), "r"(values.z), "r"(values.w))

// With saturation.
INLINE uint PackBytes(int4 values, bool is_signed) {
  uint bytes;
  if (is_signed) {
    PACK("s8");
  } else {
    PACK("u8");
  }
  return bytes;
}

INLINE int RoundWideFixedPoint(int sum, int scale, int right_shift) {
  const int right = max(right_shift, 0);
  const long raised = convert_int_sat((long)sum << (right - right_shift));
  const long high = (raised * scale + (1 << 30)) >> 31;
  const long rounded =
      (high + (1L << right >> 1) - (high < 0 && right > 0)) >> right;
  return clamp((int)rounded, -1024, 1024);
}

INLINE int RoundFixedPoint(int sum, int scale, int right_shift) {
  const int high = (int)(((long)sum * scale + (1 << 30)) >> 31);
  return (high + (1 << (right_shift - 1)) + (high >> 31)) >> right_shift;
}

#define ROUND_FOUR(round)                                                      \
  (int4)(round(sums.x, scales.x, shifts.x), round(sums.y, scales.y, shifts.y), \
         round(sums.z, scales.z, shifts.z), round(sums.w, scales.w, shifts.w))

// `values` have the zero point.
INLINE uint ClampAndPack(int4 values, OutputTerms output) {
  if (output.narrowed) values = min(max(values, output.low), output.high);
  return PackBytes(values, output.sign_bias != 0);
}

// The bits of a denormal float count its units, so one instruction rounds the
// value and adds the zero point. A result that is negative or too large still
// is so as an int.
INLINE int RoundFloat(float steps, int unit, int zero_point) {
  int bits;
  __asm__("fma.rn.f32 %0, %1, %2, %3;"
          : "=r"(bits)
          : "f"(steps), "r"(unit), "r"(zero_point));
  return bits;
}

INLINE uint RoundToBytes(float4 steps, OutputTerms output) {
  // Ties need an even zero point. With an odd one, this works out 255 less the
  // output.
  const bool mirrored = output.zero_point & 1;
  const int unit = mirrored ? 0x80000001 : 1;
  const int flips = (mirrored ? 255 : 0) ^ output.sign_bias;
  const int zero_point = (output.zero_point & 255) ^ flips;
  int4 values = (int4)(RoundFloat(steps.x, unit, zero_point),
                       RoundFloat(steps.y, unit, zero_point),
                       RoundFloat(steps.z, unit, zero_point),
                       RoundFloat(steps.w, unit, zero_point));
  const int low = (output.low & 255) ^ flips;
  const int high = (output.high & 255) ^ flips;
  if (output.narrowed)
    values = min(max(values, min(low, high)), max(low, high));
  return PackBytes(values, false) ^ flips * 0x01010101U;
}

INLINE uint Requantize(int4 sums, int4 scales, int4 shifts,
                       OutputTerms output) {
  if (!output.fixed_point)
    return RoundToBytes(convert_float4(sums) * as_float4(scales), output);
  const int4 steps = output.wide_range ? ROUND_FOUR(RoundWideFixedPoint)
                                       : ROUND_FOUR(RoundFixedPoint);
  return ClampAndPack(steps + output.zero_point, output);
}
