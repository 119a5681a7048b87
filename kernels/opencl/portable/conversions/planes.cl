// Relayout of bytes to a client's NCHW, for at most MAX_CHANNELS. With
// DEQUANTIZES it also computes the per-tensor Dequantize that follows. A work
// group takes GROUP_PIXELS of the batch through local memory, so that its loads
// and stores coalesce at any size.

#if DEQUANTIZES
#define OPTIONS , int input_type, int output_type, int zero_point, int scale
#else
#define OPTIONS
#endif

__kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1))) void run(
    __global const uchar* restrict input, __global uchar* restrict output,
    uint all_pixels, uint pixels, uint channels OPTIONS) {
  __local uint4 words[GROUP_PIXELS * MAX_CHANNELS / 16];
  __local uchar* bytes = (__local uchar*)words;
  const uint first = get_group_id(0) * GROUP_PIXELS;
  const uint count = min(all_pixels - first, (uint)GROUP_PIXELS);
  const uint size = count * channels;
  input += first * channels;
#pragma unroll 4
  for (uint i = get_local_id(0); i < size / 16; i += WORK_ITEMS)
    words[i] = ((__global const uint4*)input)[i];
  const uint rest = size / 16 * 16 + get_local_id(0);
  if (rest < size) bytes[rest] = input[rest];
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint pixel = get_local_id(0); pixel < count; pixel += WORK_ITEMS) {
    uint to =
        (first + pixel) / pixels * pixels * (channels - 1) + first + pixel;
#pragma unroll 4
    for (uint channel = 0; channel < channels; ++channel, to += pixels) {
      const uchar code = bytes[pixel * channels + channel];
#if DEQUANTIZES
      const int steps =
          (input_type == TYPE_INT8 ? (int)(char)code : (int)code) - zero_point;
      const float real =
          Multiply((float8)((float)steps), (float8)(as_float(scale))).s0;
      if (output_type == TYPE_FLOAT32) {
        ((__global float*)output)[to] = real;
      } else {
        vstore_half_rte(real, to, (__global half*)output);
      }
#else
      output[to] = code;
#endif
    }
  }
}
