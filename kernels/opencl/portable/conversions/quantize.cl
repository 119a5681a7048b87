// Quantize. A work item takes eight elements, across the ends of pixels, so the
// tables by channel run on for seven more entries.

__kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1))) void run(
    __global const uchar* restrict input, __global uchar* restrict output,
    __global const float* restrict scales,
    __global const int* restrict zero_points, int elements, int channels,
    int input_type, int multiplies, int ties_away, int lowest, int highest) {
  const uint index = get_global_id(0) * 8;
  if (index >= (uint)elements) return;
  const uint count = min(elements - index, 8u);
  const uint channel = index % channels;
  const float8 values = LoadFloats(input_type, input, index, count);
  const float8 factors = vload8(0, scales + channel);
  float8 steps = multiplies ? Multiply(values, factors)
                            : DivideForRounding(values, factors);
  if (ties_away) steps = round(steps);
  StoreBytes(ToBytes(RoundTiesToEven(steps), vload8(0, zero_points + channel),
                     lowest, highest),
             output, index, count);
}
