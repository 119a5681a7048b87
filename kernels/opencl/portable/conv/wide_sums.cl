// WideSums. A work item finishes one octet of one output pixel.

static long8 GatherLongs(__global const long* data, uint8 indices) {
#define LONG_AT(i) data[i]
  return MAP_LANES(long8, LONG_AT, indices);
}

static int8 LowWords(long8 values) {
  return as_int8(convert_uint8(as_ulong8(values)));
}

// Lanes are -1 where they do.
static int8 FitInt(long8 values) {
  return convert_int8(values == convert_long8(LowWords(values)));
}

__kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1))) void run(
    CONV_PARAMETERS, int parts) {
  const Conv conv = CONV_FROM_PARAMETERS;
  const uint channels = OutputChannels(&conv);
  const uint pixel = get_global_id(0) / CeilDiv(channels, 8);
  const uint image_pixels = output_height * output_width;
  if (pixel >= batch * image_pixels) return;
  const uint first = get_global_id(0) % CeilDiv(channels, 8) * 8;
  const uint count = min(channels - first, 8u);
  const uint index = pixel * channels + first;
  __global const struct OctetSettings* octet = octets + first / 8;

  long8 dots = 0;
  for (int part = 0; part < parts; ++part) {
    dots += convert_long8(as_int8(
        GatherWords((__global const uint*)input,
                    LaneIndices(index, count) * (uint)parts + (uint)part)));
  }
  const int images = layer->full_bias_images;
  size_t bias_pixel = images == 0 ? 0 : pixel % image_pixels;
  if (images > 1) {
    bias_pixel += (size_t)image_indices[pixel / image_pixels] * image_pixels;
  }
  const long8 biases =
      GatherLongs((__global const long*)addends + bias_pixel * channels,
                  LaneIndices(first, count));
  const long8 acc = dots + biases;

  const int type = layer->output_type;
  const float8 real = Multiply(convert_float8(acc), octet->scales);
  if (Is8Bit(type)) {
    const int8 fit = layer->rounding == ROUNDING_MEGENGINE
                         ? FitInt(dots) & FitInt(biases)
                         : FitInt(acc);
    const int8 wide = RoundTiesToEven(
        Multiply(Activate(layer->activation,
                          select(real, (float8)(-FLT_MAX), real < -FLT_MAX)),
                 (float8)(layer->output_scale)));
    const int8 steps = select(
        wide, Requantize(layer, octet, LowWords(dots), LowWords(biases)), fit);
    StoreBytes(ToBytes(steps, (int8)(layer->output_zero_point),
                       layer->output_min, layer->output_max),
               output, index, count);
  } else if (IsFloat(type)) {
    StoreFloats(type, Activate(layer->activation, real), output, index, count);
  } else {
    StoreIntegers(layer,
                  type == TYPE_INT16 ? LowWords(acc) : convert_int8_sat(acc),
                  output, index, count);
  }
}
