// Relayout from a client's NCHW, for the few CHANNELS of a picture. With
// QUANTIZES it also computes the Quantize that follows. A work item takes eight
// pixels, whose bytes it interleaves in registers.

#if QUANTIZES
#define TABLES                           \
  __global const float* restrict scales, \
      __global const int* restrict zero_points,
#define OPTIONS , int multiplies, int ties_away, int lowest, int highest
#else
#define TABLES
#define OPTIONS
#endif

__kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1))) void run(
    __global const uchar* restrict input, __global uchar* restrict output,
    TABLES int images, int pixels, int input_type OPTIONS) {
  const uint image = (uint)get_global_id(0) / CeilDiv(pixels, 8);
  if (image >= (uint)images) return;
  const uint pixel = ((uint)get_global_id(0) - image * CeilDiv(pixels, 8)) * 8;
  const uint count = min(pixels - pixel, 8u);

  uint bytes[8 * CHANNELS];
#pragma unroll
  for (int channel = 0; channel < CHANNELS; ++channel) {
    const uint index = (image * CHANNELS + channel) * pixels + pixel;
#if QUANTIZES
    const uint8 plane = QuantizeOctet(
        LoadFloats(input_type, input, index, count), (float8)(scales[channel]),
        (int8)(zero_points[channel]), multiplies, ties_away, lowest, highest);
#else
    const uint8 plane = as_uint8(Load8Bit(TYPE_UINT8, input, index, count));
#endif
#define PLACE_LANE(i, value) bytes[i * CHANNELS + channel] = value
    FOR_LANES(PLACE_LANE, plane, 8);
  }

#pragma unroll
  for (uint first = 0; first < 8 * CHANNELS; first += 8) {
    if (first >= count * CHANNELS) break;
#define BYTE_OF(lane) bytes[first + lane]
    StoreBytes((uint8)(BYTE_OF(0), BYTE_OF(1), BYTE_OF(2), BYTE_OF(3),
                       BYTE_OF(4), BYTE_OF(5), BYTE_OF(6), BYTE_OF(7)),
               output, (image * pixels + pixel) * CHANNELS + first,
               min(count * CHANNELS - first, 8u));
  }
}
