// Relayout for BIT. A client's images begin on any byte, so a work item gathers
// one byte of the output. The bits of one image can outnumber a uint.

static uint LoadBit(__global const uchar* data, ulong index) {
  return data[index / 8] >> (uint)(index % 8) & 1;
}

// The byte at `offset` of an image between layers.
static uint ByteFromClient(__global const uchar* image, uint offset,
                           uint pixels, uint channels, bool channels_first,
                           bool msb_first) {
  const uint pixel_bytes = CeilDiv(channels, 32) * 4;
  const ulong pixel = offset / pixel_bytes;
  const ulong first = offset % pixel_bytes * 8;
  uint byte = 0;
  for (uint bit = 0; bit < 8 && first + bit < channels; ++bit) {
    const ulong index = channels_first ? (first + bit) * pixels + pixel
                                       : pixel * channels + first + bit;
    byte |= LoadBit(image, msb_first ? index ^ 7 : index) << bit;
  }
  return byte;
}

// The byte at `offset` of a client's image.
static uint ByteToClient(__global const uchar* image, uint offset, uint pixels,
                         uint channels, bool channels_first) {
  const ulong pixel_bits = CeilDiv(channels, 32) * 32;
  const uint rows = channels_first ? channels : pixels;
  const uint columns = channels_first ? pixels : channels;
  uint row = (ulong)offset * 8 / columns;
  uint column = (ulong)offset * 8 - (ulong)row * columns;
  uint byte = 0;
  for (uint bit = 0; bit < 8 && row < rows; ++bit) {
    byte |= LoadBit(image, channels_first ? column * pixel_bits + row
                                          : row * pixel_bits + column)
            << bit;
    if (++column == columns) {
      column = 0;
      ++row;
    }
  }
  return byte;
}

__kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1))) void run(
    __global const uchar* restrict input, __global uchar* restrict output,
    int batch, int input_image_bytes, int output_image_bytes, int pixels,
    int channels, int channels_first, int msb_first, int to_client) {
  const uint item = get_global_id(0);
  const uint image = item / output_image_bytes;
  if (image >= (uint)batch) return;
  const uint offset = item % output_image_bytes;
  __global const uchar* source = input + image * input_image_bytes;
  output[item] =
      to_client ? ByteToClient(source, offset, pixels, channels, channels_first)
                : ByteFromClient(source, offset, pixels, channels,
                                 channels_first, msb_first);
}
