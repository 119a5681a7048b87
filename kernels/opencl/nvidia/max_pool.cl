// An 8-bit max pool of a small window. A work item takes 16 channels of one
// output pixel. Bytes are compared two at a time, as denormal halves.

#define DEFINE_ON_HALVES(name, instruction)                       \
  INLINE uint name##Pair(uint a, uint b) {                        \
    __asm__(instruction ".f16x2 %0, %0, %1;" : "+r"(a) : "r"(b)); \
    return a;                                                     \
  }                                                               \
  INLINE uint4 name(uint4 a, uint4 b) {                           \
    return (uint4)(name##Pair(a.x, b.x), name##Pair(a.y, b.y),    \
                   name##Pair(a.z, b.z), name##Pair(a.w, b.w));   \
  }
DEFINE_ON_HALVES(Larger, "max")
DEFINE_ON_HALVES(Smaller, "min")

INLINE uint4 OddBytes(uint4 words) {
  return (uint4)(PickBytes(words.x, 0, 0x4341), PickBytes(words.y, 0, 0x4341),
                 PickBytes(words.z, 0, 0x4341), PickBytes(words.w, 0, 0x4341));
}

INLINE uint4 LargestInWindow(global const uchar* restrict image, int top,
                             int left, int height, int width, int channels,
                             int low, int high, bool aligned) {
  const uint flips = SIGN_BIAS * 0x01010101U;
  uint4 even = (low + SIGN_BIAS) * 0x10001U;
  uint4 odd = even;
  UNROLL for (int tap = 0; tap < TAPS_Y * TAPS_X; ++tap) {
    const uint y = top + tap / TAPS_X * DILATION_Y;
    const uint x = left + tap % TAPS_X * DILATION_X;
    global const uchar* from = image + (y * width + x) * channels;
    uint4 words = flips;
    if (y < height && x < width)
      words = aligned ? *(global const uint4*)from : as_uint4(vload16(0, from));
    even = Larger(even, (words ^ flips) & 0x00FF00FF);
    odd = Larger(odd, OddBytes(words ^ flips));
  }
  const uint4 most = (high + SIGN_BIAS) * 0x10001U;
  return (Smaller(even, most) | Smaller(odd, most) << 8) ^ flips;
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void run(
    global const uchar* restrict input, global uchar* restrict output,
    int items, int height, int width, int channels, int pad_top, int pad_left,
    int low, int high, DIVISOR_PARAMETERS(pixel_items),
    DIVISOR_PARAMETERS(output_width), DIVISOR_PARAMETERS(output_height)) {
  uint channel = get_global_id(0);
  if (channel >= items) return;
  const uint pixel = Divide(&channel, (Divisor)DIVISOR(pixel_items));
  channel *= 16;
  uint x = pixel;
  uint y = Divide(&x, (Divisor)DIVISOR(output_width));
  const uint image = Divide(&y, (Divisor)DIVISOR(output_height));
  global uchar* to = output + (pixel * channels + channel);
#define LARGEST(aligned)                                                   \
  LargestInWindow(input + (image * height * width * channels + channel),   \
                  y * STRIDE_Y - pad_top, x * STRIDE_X - pad_left, height, \
                  width, channels, low, high, aligned)
  if (channels % 16 == 0) {
    *(global uint4*)to = LARGEST(true);
    return;
  }
  const uint4 bytes = LARGEST(false);
  const uint words[4] = {bytes.x, bytes.y, bytes.z, bytes.w};
  UNROLL for (int i = 0; i < 16; ++i) {
    if (channel + i < channels) to[i] = words[i / 4] >> 8 * (i % 4);
  }
}
