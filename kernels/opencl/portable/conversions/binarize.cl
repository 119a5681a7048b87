// Binarize. A work item turns an octet of a pixel's channels into a byte, or
// with `by_words` 32 channels of 8 bits into a word.

// A bit for each of sixteen unsigned bytes that is at least `least`.
static uint BytesAtLeast(uint4 words, int least) {
  const uint to_carry = (256 - least) * 0x10001u;
  const uint4 even = (words & 0xFF00FFu) + to_carry;
  const uint4 odd = (words >> 8 & 0xFF00FFu) + to_carry;
  const uint4 ones = (even >> 8 & 0x10001u) | (odd & 0x1000100u);
  // The product gathers the four bits in its top byte.
  const uint4 bits = ones * 0x1020408u >> 24;
  return bits.x | bits.y << 4 | bits.z << 8 | bits.w << 12;
}

__kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1))) void run(
    __global const uchar* restrict input, __global uchar* restrict output,
    int pixels, int channels, int input_type, int zero_point,
    int zero_is_positive, int by_words) {
  const uint item = get_global_id(0);
  if (by_words) {
    if (item >= (uint)pixels * (channels / 32)) return;
    const int raise = input_type == TYPE_INT8 ? 128 : 0;
    const uint8 words =
        ((__global const uint8*)input)[item] ^ raise * 0x1010101u;
    const int least = zero_point + raise + !zero_is_positive;
    ((__global uint*)output)[item] =
        BytesAtLeast(words.lo, least) | BytesAtLeast(words.hi, least) << 16;
    return;
  }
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
