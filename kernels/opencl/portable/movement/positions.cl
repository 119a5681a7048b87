// The Positions of kernels/layers/sampling.h, for both kinds of resizing.

// The arguments for one axis: its sizes, and the bits of its floats.
#define POSITIONS(axis)                                        \
  uint axis##_inputs, uint axis##_outputs, uint axis##_offset, \
      uint axis##_multiplier, uint axis##_divisor, uint axis##_shift
#define POSITION_OF(axis, output)                         \
  (Quotient(((float)(output) + as_float(axis##_offset)) * \
                as_float(axis##_multiplier),              \
            axis##_divisor) -                             \
   as_float(axis##_shift))

// Correctly rounded, as OpenCL's own division need not be. No operand or result
// comes near a denormal.
static float Quotient(float dividend, uint divisor) {
  const bool power_of_two = divisor % SMALLEST_NORMAL_BITS == 0;
  if (power_of_two || dividend == 0) {
    return dividend * as_float(2 * as_uint(1.0f) - divisor);
  }
  return as_float(IntegerQuotient(as_uint(dividend), divisor));
}
