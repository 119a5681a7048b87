// Applies the layers of joined_layers.h to four bytes that are about to be
// stored. kernels/layers/elementwise.h defines the formulas.

// In a kernel for one layer, declares `name` for the two tables that are
// LOOKUPS_OFFSET bytes into `tables`. They are there after the next barrier.
#define LOAD_LOOKUPS(name, tables)       \
  local uint name##_words[128];          \
  local const uchar* name = CopyLookups( \
      FIRST_TABLE | LAST_TABLE, name##_words, tables + LOOKUPS_OFFSET / 4)

INLINE local const uchar* CopyLookups(bool wanted, local uint* to,
                                      global const int* from) {
  ROLL for (int i = get_local_id(0); wanted && i < 128; i += get_local_size(0))
      to[i] = from[i];
  return (local const uchar*)to;
}

INLINE uint LookUp(uint word, local const uchar* entries) {
  return PickBytes(entries[word & 255] | entries[word >> 8 & 255] << 8,
                   entries[word >> 16 & 255] | entries[word >> 24] << 8,
                   0x5410);
}

// The bytes of `word` less `zero_point`, which is raised by the sign bias as
// they are.
INLINE int4 ByteSteps(uint word, int zero_point) {
  return (int4)(PickBytes(word, 0, 0x4440), PickBytes(word, 0, 0x4441),
                PickBytes(word, 0, 0x4442), PickBytes(word, 0, 0x4443)) -
         zero_point;
}

// The same without the conversion instruction, which is slow.
INLINE float4 FloatSteps(uint word, int zero_point) {
  const uint carrier = as_uint(0x1.8p23f);
  return as_float4((uint4)(PickBytes(word, carrier, 0x7650),
                           PickBytes(word, carrier, 0x7651),
                           PickBytes(word, carrier, 0x7652),
                           PickBytes(word, carrier, 0x7653))) -
         as_float(carrier + zero_point);
}

// In PTX, as the compiler may fuse or approximate what has no stated rounding.
#define DEFINE_EXACT(name, instruction)                                  \
  INLINE float name##Lane(float a, float b) {                            \
    float result;                                                        \
    __asm__(instruction " %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b)); \
    return result;                                                       \
  }                                                                      \
  INLINE float4 name(float4 a, float4 b) {                               \
    return (float4)(name##Lane(a.x, b.x), name##Lane(a.y, b.y),          \
                    name##Lane(a.z, b.z), name##Lane(a.w, b.w));         \
  }
DEFINE_EXACT(ExactSum, "add.rn.f32")
DEFINE_EXACT(ExactProduct, "mul.rn.f32")
DEFINE_EXACT(ExactQuotient, "div.rn.f32")

// The same quotient in three instructions, where nothing overflows: one
// correction makes it exact (Brisebarre, Muller and Raina, 2004).
INLINE float4 QuotientBy(float4 dividends, float4 divisors,
                         float4 reciprocals) {
  const float4 near = dividends * reciprocals;
  return fma(fma(near, -divisors, dividends), reciprocals, near);
}

INLINE int RoundLaneToEven(float value) {
  int rounded;
  __asm__("cvt.rni.s32.f32 %0, %1;" : "=r"(rounded) : "f"(value));
  return rounded;
}

INLINE int4 RoundToEven(float4 values) {
  return (int4)(RoundLaneToEven(values.x), RoundLaneToEven(values.y),
                RoundLaneToEven(values.z), RoundLaneToEven(values.w));
}

INLINE float4 FloatsOf(int bits) { return (float4)(as_float(bits)); }

// rne(values * scale + offset), of the bits of two floats.
INLINE int4 RoundAffine(int4 values, int scale, int offset) {
  return RoundToEven(ExactSum(
      ExactProduct(convert_float4(values), FloatsOf(scale)), FloatsOf(offset)));
}

// For a shift that is not positive.
INLINE int4 ScaleFixedPoint(int4 values, int multiplier, int shift) {
  const int4 high = convert_int4(
      (convert_long4(values) * (long)multiplier + (1L << 30)) >> 31);
  const int4 tie = shift < 0 ? high >> 31 : 0;
  return (high + (int)(1U << -shift >> 1) + tie) >> -shift;
}

// The bytes of `word`, less the sign bias, in units of the least denormal.
INLINE float4 TinySteps(uint word, int sign_bias) {
  return as_float4(ByteSteps(word, 0)) - as_float(sign_bias);
}

// FUSED_SUM raised by the sign bias, with no instruction that converts. Its
// terms are scaled by the powers of two in joined_layers.cc, and the last
// product rounds as requantize.cl's RoundFloat does.
INLINE int4 FusedSum(uint a, uint b, PairTerms pair) {
  const float4 sums = fma(TinySteps(a, pair.sign_bias), FloatsOf(pair.a_factor),
                          fma(TinySteps(b, pair.sign_bias),
                              FloatsOf(pair.b_factor), FloatsOf(pair.offset)));
  return as_int4(fma(sums, FloatsOf(pair.factor), FloatsOf(pair.sign_bias)));
}

// The other formulas, before the final offset.
INLINE int4 PairSteps(uint a, uint b, PairTerms pair) {
  const int a_zero = pair.a_zero_point + pair.sign_bias;
  const int b_zero = pair.b_zero_point + pair.sign_bias;
  if (pair.formula == DEQUANTIZED_SUM) {
    const float4 sums =
        ExactSum(ExactProduct(FloatSteps(a, a_zero), FloatsOf(pair.a_factor)),
                 ExactProduct(FloatSteps(b, b_zero), FloatsOf(pair.b_factor)));
    // So that the offset cannot overflow.
    return clamp(RoundToEven(ExactQuotient(sums, FloatsOf(pair.factor))), -1024,
                 1024);
  }
  const int4 a_steps = ByteSteps(a, a_zero);
  const int4 b_steps = ByteSteps(b, b_zero);
  if (pair.formula == INTEGER_SUM) {
    return (a_steps * pair.a_factor + b_steps * pair.b_factor +
            (1 << (pair.shift - 1))) >>
           pair.shift;
  }
  if (pair.formula == FIXED_POINT_SUM) {
    return ScaleFixedPoint(
        a_steps * pair.a_factor +
            pair.b_sign * ScaleFixedPoint(b_steps * (1 << 20), pair.b_factor,
                                          pair.b_shift),
        pair.factor, pair.shift);
  }
  if (pair.formula == FLOAT_PRODUCT)
    return RoundAffine(a_steps * b_steps, pair.factor, pair.offset);
  return ScaleFixedPoint(a_steps * b_steps * (1 << max(pair.shift, 0)),
                         pair.factor, min(pair.shift, 0));
}

// For the arguments of a kernel of one layer, whose flags are PAIR_FLAGS.
#define PAIR_FIELDS(field)                                                     \
  field(a_factor), field(b_factor), field(factor), field(offset),              \
      field(a_zero_point), field(b_zero_point), field(b_shift), field(b_sign), \
      field(shift), field(final_offset), field(lowest), field(highest)
#define AS_PARAMETER(name) int name
#define AS_ARGUMENT(name) name

INLINE uint Combine(uint own, uint other, PairTerms pair) {
  const uint flips = pair.sign_bias * 0x01010101U;
  const uint a = (pair.own_is_b ? other : own) ^ flips;
  const uint b = (pair.own_is_b ? own : other) ^ flips;
  int4 values =
      pair.formula == FUSED_SUM
          ? FusedSum(a, b, pair)
          : PairSteps(a, b, pair) + (pair.final_offset + pair.sign_bias);
  if (pair.narrowed) {
    values = min(max(values, pair.lowest + pair.sign_bias),
                 pair.highest + pair.sign_bias);
  }
  return PackBytes(values, false) ^ flips;
}
