// Dequantize, with the work items and the tables of quantize.cl.

__kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1))) void run(
    __global const uchar* restrict input, __global uchar* restrict output,
    __global const float* restrict scales,
    __global const int* restrict zero_points, int elements, int channels,
    int input_type, int output_type) {
  const uint index = get_global_id(0) * 8;
  if (index >= (uint)elements) return;
  const uint count = min(elements - index, 8u);
  const uint channel = index % channels;
  const int8 steps = Load8Bit(input_type, input, index, count) -
                     vload8(0, zero_points + channel);
  StoreFloats(output_type,
              Multiply(convert_float8(steps), vload8(0, scales + channel)),
              output, index, count);
}
