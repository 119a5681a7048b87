// Adds a second tensor to a convolution's 8-bit output before it is stored.
// kernels/layers/elementwise.h defines the formulas.
//
// FORMULA       Which of the sums.
// ADDEND_IS_A   Whether that tensor is the left-hand operand.
// SUM_NARROWED  Whether the result's range is narrower than its type's.

#if JOINED
#define TENSOR_PARAMETERS                                                  \
  global const uchar* restrict input, global const uchar* restrict addend, \
      global uchar* restrict output
#define LOAD_ADDENDS(row) LoadAddends(row, addend)

// A factor is a float scale or a fixed-point multiplier, by the formula.
#define SUM_FIELDS(field)                                                      \
  field(a_factor), field(b_factor), field(factor), field(offset),              \
      field(a_zero_point), field(b_zero_point), field(b_shift), field(b_sign), \
      field(shift), field(final_offset), field(lowest), field(highest)
#define AS_PARAMETER(name) int name
#define AS_ARGUMENT(name) name
#define SUM_PARAMETERS SUM_FIELDS(AS_PARAMETER)
#define SUM_ARGUMENTS SUM_FIELDS(AS_ARGUMENT)

// In PTX, so that the loads stay ahead of the wait for the sums.
INLINE void LoadAddends(Row* row, global const uchar* restrict addend) {
  UNROLL for (int group = 0; group < GROUPS; ++group) {
    const int channel = RunChannel(group);
    const bool there =
        row->wanted && (CHANNELS % TILE_CHANNELS == 0 || channel < CHANNELS);
    global const uchar* from =
        addend + (there ? row->pixel * CHANNELS + channel : 0);
    uint* words = row->addends[group];
    if (RUN == 16) {
      __asm__ volatile("ld.global.v4.b32 {%0, %1, %2, %3}, [%4];"
                       : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]),
                         "=r"(words[3])
                       : "l"(from));
    } else {
      __asm__ volatile("ld.global.v2.b32 {%0, %1}, [%2];"
                       : "=r"(words[0]), "=r"(words[1])
                       : "l"(from));
    }
  }
}

// Byte `i` less `zero_point`. Its top bit is flipped if it is signed.
INLINE int ByteSteps(uint word, int i, int zero_point) {
  return PickBytes(word, 0, 0x4440 + i) - (zero_point + SIGN_BIAS);
}

// The same without the conversion instruction, which is slow.
INLINE float FloatSteps(uint word, int i, int zero_point) {
  const float carrier = 0x1.8p23f;
  return as_float(PickBytes(word, as_uint(carrier), 0x7650 + i)) -
         as_float(as_int(carrier) + zero_point + SIGN_BIAS);
}

INLINE int RoundToEven(float value) {
  int rounded;
  __asm__("cvt.rni.s32.f32 %0, %1;" : "=r"(rounded) : "f"(value));
  return rounded;
}

// For a shift that is not positive.
INLINE int ScaleFixedPoint(int value, int multiplier, int shift) {
  const int high = (int)(((long)value * multiplier + (1 << 30)) >> 31);
  const int tie = shift < 0 ? high >> 31 : 0;
  return (high + (int)(1U << -shift >> 1) + tie) >> -shift;
}

INLINE int AddBytes(uint a, uint b, int i, SUM_PARAMETERS) {
#if FORMULA == FUSED_SUM
  const int steps = RoundToEven(
      fma(FloatSteps(a, i, 0), as_float(a_factor),
          fma(FloatSteps(b, i, 0), as_float(b_factor), as_float(offset))));
#elif FORMULA == DEQUANTIZED_SUM
  float quotient;
  __asm__(
      "{ .reg .f32 a, b; mul.rn.f32 a, %1, %2; mul.rn.f32 b, %3, %4;"
      "add.rn.f32 a, a, b; div.rn.f32 %0, a, %5; }"
      : "=f"(quotient)
      : "f"(FloatSteps(a, i, a_zero_point)), "f"(as_float(a_factor)),
        "f"(FloatSteps(b, i, b_zero_point)), "f"(as_float(b_factor)),
        "f"(as_float(factor)));
  // So that the offset cannot overflow.
  const int steps = clamp(RoundToEven(quotient), -1024, 1024);
#elif FORMULA == INTEGER_SUM
  const int steps =
      (ByteSteps(a, i, a_zero_point) * a_factor +
       ByteSteps(b, i, b_zero_point) * b_factor + (1 << (shift - 1))) >>
      shift;
#else
  const int steps = ScaleFixedPoint(
      ByteSteps(a, i, a_zero_point) * a_factor +
          b_sign * ScaleFixedPoint(ByteSteps(b, i, b_zero_point) * (1 << 20),
                                   b_factor, b_shift),
      factor, shift);
#endif
  const int sum = steps + final_offset;
  return SUM_NARROWED ? min(max(sum, lowest), highest) : sum;
}

INLINE uint AddWords(uint own, uint other, SUM_PARAMETERS) {
  const uint a = (ADDEND_IS_A ? other : own) ^ SIGN_BIAS * 0x01010101U;
  const uint b = (ADDEND_IS_A ? own : other) ^ SIGN_BIAS * 0x01010101U;
  return PackBytes(
      (int4)(AddBytes(a, b, 0, SUM_ARGUMENTS), AddBytes(a, b, 1, SUM_ARGUMENTS),
             AddBytes(a, b, 2, SUM_ARGUMENTS),
             AddBytes(a, b, 3, SUM_ARGUMENTS)),
      SIGN_BIAS != 0);
}
#else
#define TENSOR_PARAMETERS \
  global const uchar* restrict input, global uchar* restrict output
#define LOAD_ADDENDS(row)
#endif
