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
  StoreBytes(QuantizeOctet(LoadFloats(input_type, input, index, count),
                           vload8(0, scales + channel),
                           vload8(0, zero_points + channel), multiplies,
                           ties_away, lowest, highest),
             output, index, count);
}
