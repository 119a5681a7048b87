// IEEE float32 arithmetic on every device. OpenCL lets a division be 2.5 ulp
// off, and lets a device flush denormals to zero (FLUSHES_DENORMALS). The rare
// operands for which that would show are computed in integers.

#define SIGN_BIT 0x80000000u
#define INFINITY_BITS 0x7F800000u
#define SMALLEST_NORMAL_BITS 0x00800000u
#define DENORMAL_EXPONENT (-149)

// These read bits, since a comparison may take a denormal for zero, and are
// false for NaN. There is no IsZero: compilers turn it back into a comparison.
static int8 IsPositive(float8 x) {
  return as_uint8(x) - 1u < (uint8)(INFINITY_BITS);
}
static int8 IsNegative(float8 x) {
  return IsPositive(as_float8(as_uint8(x) ^ SIGN_BIT));
}
static int8 HasSign(float8 x) { return IsPositive(x) | IsNegative(x); }

// A finite float is its sign times Significand * 2^Exponent.
static ulong Significand(uint bits) {
  return (bits & (SMALLEST_NORMAL_BITS - 1)) |
         ((bits & INFINITY_BITS) != 0 ? SMALLEST_NORMAL_BITS : 0);
}
static int Exponent(uint bits) {
  return max((int)(bits >> 23 & 0xFF) - 1, 0) + DENORMAL_EXPONENT;
}
static bool IsFiniteBits(uint bits) {
  return (bits & INFINITY_BITS) != INFINITY_BITS;
}

// The bits of the float nearest to magnitude * 2^exponent, ties to even.
// `magnitude` is below 2^63.
static uint NearestFloat(ulong magnitude, int exponent) {
  const int width = 64 - (int)clz(magnitude);
  const int last_place = max(exponent + width - 24, DENORMAL_EXPONENT);
  const int dropped = last_place - exponent;
  if (magnitude == 0 || dropped > 63) return 0;
  const ulong kept = dropped <= 0 ? magnitude << -dropped
                                  : (magnitude + (1ul << (dropped - 1)) - 1 +
                                     (magnitude >> dropped & 1)) >>
                                        dropped;
  // The leading bit of `kept` carries into the exponent's field.
  return (uint)min(((ulong)(last_place - DENORMAL_EXPONENT) << 23) + kept,
                   (ulong)INFINITY_BITS);
}

// Sets each lane of `result` that `where` marks to f(a, b), on bits. It is a
// loop to keep this seldom-run code small.
#define RECOMPUTE_LANES(result, where, f, a, b)               \
  if (any(where)) {                                           \
    uint results[8], lefts[8], rights[8];                     \
    int marks[8];                                             \
    vstore8(as_uint8(result), 0, results);                    \
    vstore8(as_uint8(a), 0, lefts);                           \
    vstore8(as_uint8(b), 0, rights);                          \
    vstore8(where, 0, marks);                                 \
    _Pragma("unroll 1") for (int i = 0; i < 8; ++i) {         \
      if (marks[i] != 0) results[i] = f(lefts[i], rights[i]); \
    }                                                         \
    result = as_float8(vload8(0, results));                   \
  }

// For a finite `b` above zero.
static uint IntegerQuotient(uint a, uint b) {
  if (!IsFiniteBits(a)) return a;
  const int raised = (int)clz(Significand(a)) - 1;
  const ulong dividend = Significand(a) << raised;
  const ulong quotient = dividend / Significand(b);
  // A remainder, far below the last place, only has to break ties.
  const ulong inexact = quotient * Significand(b) != dividend;
  return (a & SIGN_BIT) |
         NearestFloat(quotient | inexact, Exponent(a) - raised - Exponent(b));
}

// Correctly rounded in the lanes that `where` marks, for finite divisors above
// zero.
static float8 DivideExactly(float8 a, float8 b, int8 where) {
  float8 quotient = a / b;
#if !defined(EXACT_DIVISION) || FLUSHES_DENORMALS
  RECOMPUTE_LANES(quotient, where, IntegerQuotient, a, b)
#endif
  return quotient;
}

// A value that rounds to the same integer as the correctly rounded x / scale,
// or is far outside 8 bits with it. `scale` is finite and above zero.
static float8 DivideForRounding(float8 x, float8 scale) {
  const float8 estimate = x * (1.f / scale);
  // Below 512, 3 ulp is under 2^-12. Extreme scales meet denormals.
  const int8 unsure = (fabs(estimate - rint(estimate)) > 0.5f - 0x1p-12f) |
                      (scale < 0x1p-100f) | (scale > 0x1p100f);
  if (!any(unsure)) return estimate;
  // The other lanes are often zero, which NVIDIA's cards divide slowly.
  return select(estimate,
                DivideExactly(select(scale, x, unsure), scale, unsure), unsure);
}

#if FLUSHES_DENORMALS

// For operands that are neither zero nor NaN.
static uint IntegerProduct(uint a, uint b) {
  const uint sign = (a ^ b) & SIGN_BIT;
  if (!IsFiniteBits(a) || !IsFiniteBits(b)) return sign | INFINITY_BITS;
  return sign | NearestFloat(Significand(a) * Significand(b),
                             Exponent(a) + Exponent(b));
}

// As a multiple of the smallest denormal.
static long SmallSteps(uint bits) {
  const long steps = Significand(bits) << (Exponent(bits) - DENORMAL_EXPONENT);
  return (bits & SIGN_BIT) != 0 ? -steps : steps;
}

// For operands below 2^-100.
static uint IntegerSum(uint a, uint b) {
  const long sum = SmallSteps(a) + SmallSteps(b);
  if (sum == 0) return a & b & SIGN_BIT;
  return (sum < 0 ? SIGN_BIT : 0) | NearestFloat(abs(sum), DENORMAL_EXPONENT);
}

static float8 Multiply(float8 a, float8 b) {
  float8 product = a * b;
  const int8 unsure = ~(fabs(product) > FLT_MIN) & HasSign(a) & HasSign(b);
  RECOMPUTE_LANES(product, unsure, IntegerProduct, a, b)
  return product;
}

// Beside 2^-100 or more, a denormal is less than half of the last place.
static float8 Add(float8 a, float8 b) {
  float8 sum = a + b;
  const int8 unsure =
      (fabs(a) < 0x1p-100f) & (fabs(b) < 0x1p-100f) & (HasSign(a) | HasSign(b));
  RECOMPUTE_LANES(sum, unsure, IntegerSum, a, b)
  return sum;
}

#else

static float8 Multiply(float8 a, float8 b) { return a * b; }
static float8 Add(float8 a, float8 b) { return a + b; }

#endif

// a < b, even of denormals that a comparison would take for zero.
static int8 IsLess(float8 a, float8 b) {
  return IsNegative(Add(a, as_float8(as_uint8(b) ^ SIGN_BIT)));
}
