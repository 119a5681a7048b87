// Resize. Each axis takes the members of a Sampling, its floats as their bits.

#define SAMPLING(axis) \
  POSITIONS(axis), uint axis##_fixed_step, uint axis##_threshold
#define INPUT_OF(axis, output)                                \
  min(axis##_inputs - 1,                                      \
      axis##_fixed_step != 0                                  \
          ? (uint)((ulong)(output) * axis##_fixed_step >> 16) \
          : Nearest(POSITION_OF(axis, output), as_float(axis##_threshold)))

static uint Nearest(float position, float threshold) {
  if (position < 0) return 0;
  const uint below = (uint)position;
  return position - (float)below > threshold ? below + 1 : below;
}

__kernel void run(__global const uchar* restrict input,
                  __global uchar* restrict output, int unit_bytes, uint units,
                  uint depth, SAMPLING(y), SAMPLING(x)) {
  const uint to = get_global_id(0);
  if (to >= units) return;
  const uint pixel = to / depth;
  const uint row = pixel / x_outputs;
  const uint source_row =
      row / y_outputs * y_inputs + INPUT_OF(y, row % y_outputs);
  const uint source = source_row * x_inputs + INPUT_OF(x, pixel % x_outputs);
  MoveUnit(input, source * depth + to % depth, output, to, unit_bytes);
}
