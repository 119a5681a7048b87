// Correctly rounded division, by a finite `divisor` above zero.

static float Quotient(float dividend, float divisor) {
  return as_float(IntegerQuotient(as_uint(dividend), as_uint(divisor)));
}

// Only the lanes that `where` marks. The others keep the device's quotient.
static float8 Quotients(float8 dividends, float divisor, int8 where) {
  return DivideExactly(dividends, (float8)(divisor), where);
}
