// BatchNorm. A work item takes an octet of a pixel.

KERNEL void run(__global const uchar* restrict input,
                __global uchar* restrict output,
                __global const float8* restrict scales,
                __global const float8* restrict offsets, uint octets,
                uint channels, int input_type, int input_zero_point,
                int input_scale, int output_scale, int output_reciprocal,
                int zero_point, int lowest, int highest) {
  const uint octet = get_global_id(0);
  if (octet >= octets) return;
  const uint in_pixel = octet % CeilDiv(channels, 8);
  const uint index = octet / CeilDiv(channels, 8) * channels + in_pixel * 8;
  const uint count = min(channels - in_pixel * 8, 8u);
  const int8 steps =
      Load8Bit(input_type, input, index, count) - input_zero_point;
  const float8 reals =
      convert_float8(steps) * as_float(input_scale) * scales[in_pixel] +
      offsets[in_pixel];
  const float8 reciprocal = as_float(output_reciprocal);
  const float8 near = reals * reciprocal;
  const float8 quotients = fma(
      fma(near, (float8)(-as_float(output_scale)), reals), reciprocal, near);
  const int8 rounded =
      clamp(convert_int8_sat_rte(quotients), (int8)(lowest - zero_point),
            (int8)(highest - zero_point));
  StoreBytes(as_uint8(rounded + zero_point), output, index, count);
}
