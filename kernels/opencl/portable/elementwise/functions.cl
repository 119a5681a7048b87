// What a Unary does to floats, for each kernel that ends with one.

// These three have the operations of their namesakes in
// kernels/cpu/simd/functions.h.

static float8 Log(float8 value) {
  const int8 tiny = value < 0x1p-126f;
  const uint8 above =
      as_uint8(select(value, value * 0x1p24f, tiny)) - 0x3F3504F3u;
  const float8 n = convert_float8((as_int8(above) >> 23) - (tiny & 24));
  const float8 m = as_float8((above & 0x7FFFFFu) + 0x3F3504F3u);
  const float8 s = (m - 1.f) / (m + 1.f);
  const float8 t = s * s;
  const float8 result =
      n * 0.693147181f +
      s * (2.f + t * (0.666666667f +
                      t * (0.4f + t * (0.285714286f + t * 0.222222222f))));
  const float8 edge = select(sqrt(value), (float8)(-INFINITY), value == 0.f);
  return select(edge, result, (value > 0.f) & (value < INFINITY));
}

// The lowering defines the LOGISTIC constants, from
// kernels/layers/elementwise.h.
static float8 Logistic(float8 value) {
  const float ps[] = {LOGISTIC_P};
  const float qs[] = {LOGISTIC_Q};
  const float8 x = clamp(value, -LOGISTIC_LIMIT, LOGISTIC_LIMIT);
  float8 p = ps[0];
  float8 q = qs[0];
#pragma unroll
  for (uint i = 1; i < sizeof(ps) / 4; ++i) p = fma(p, x * x, (float8)(ps[i]));
#pragma unroll
  for (uint i = 1; i < sizeof(qs) / 4; ++i) q = fma(q, x * x, (float8)(qs[i]));
  return clamp(x * p / q + 0.5f, 0.f, 1.f);
}

static float8 ApplyFunction(int function, float8 value) {
  if (function == FUNCTION_SQUARE_ROOT) return sqrt(value);
  if (function == FUNCTION_FLOOR) return floor(value);
  float8 result;
  if (function == FUNCTION_LOG) {
    result = Log(value);
  } else if (function == FUNCTION_LOGISTIC) {
    result = Logistic(value);
  } else if (function == FUNCTION_SILU) {
    result = value * Logistic(value);
  } else if (function == FUNCTION_EXP) {
    const float8 bounded = clamp(value, -87.f, 89.f);
    const float8 power =
        Exp(select(bounded, bounded - 0.693147181f, value > 87.f));
    result = select(select(power, power * 2.f, value > 87.f), (float8)(0),
                    value < -87.f);
  } else {
    const float8 x = fmin(fabs(value), 4.f);
    const float8 t = 1.f / (1.f + 0.3275911f * x);
    const float8 series =
        t * (0.254829592f +
             t * (-0.284496736f +
                  t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
    const float8 square = x * x;
    const float8 taylor =
        x * (1.128379167f +
             square * (-0.376126389f +
                       square * (0.112837917f + square * -0.026866171f)));
    result =
        copysign(select(1.f - series * Exp(-square), taylor, x < 0.25f), value);
  }
  return select(result, value, isnan(value));
}

#define FUNCTION_PARAMETERS \
  int function, int function_activation, int min_bits, int max_bits
#define APPLY_UNARY(x)                                                       \
  ApplyUnary(x, function, function_activation, (float8)(as_float(min_bits)), \
             (float8)(as_float(max_bits)))

static float8 ApplyUnary(float8 x, int function, int activation, float8 lowest,
                         float8 highest) {
  if (function != 0) x = ApplyFunction(function, x);
  x = Activate(activation, x);
  x = select(x, lowest, IsLess(x, lowest));
  return select(x, highest, IsLess(highest, x));
}
