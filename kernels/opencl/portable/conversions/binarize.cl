// Binarize. A work item turns an octet of a pixel's channels into a byte.

__kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1))) void run(
    __global const uchar* restrict input, __global uchar* restrict output,
    int pixels, int channels, int input_type, int zero_point,
    int zero_is_positive) {
  const uint item = get_global_id(0);
  const uint pixel_octets = CeilDiv(channels, 8);
  const uint pixel = item / pixel_octets;
  if (pixel >= (uint)pixels) return;
  const uint channel = item % pixel_octets * 8;
  const uint index = pixel * channels + channel;
  const uint count = min(channels - channel, 8u);
  const float8 values =
      IsFloat(input_type)
          ? LoadFloats(input_type, input, index, count)
          : convert_float8(Load8Bit(input_type, input, index, count) -
                           zero_point);
  StoreBits(SignIsSet(values, zero_is_positive), output, pixel, channel,
            channels);
}
