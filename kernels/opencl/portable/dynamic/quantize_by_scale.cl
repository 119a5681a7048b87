// QuantizeByScale. A work item takes an octet of a row of the output, so that
// few channels still fill its lanes. `height` rows share a scale. `left` and
// the lengths are in elements.

KERNEL void run(__global const uchar* restrict input,
                __global const float4* restrict scales,
                __global uchar* restrict output, uint octets, uint top,
                uint input_height, uint height, uint left, uint input_length,
                uint length) {
  const uint octet = get_global_id(0);
  if (octet >= octets) return;
  const uint row = octet / CeilDiv(length, 8);
  const uint first = octet % CeilDiv(length, 8) * 8;
  const uint image = row / height;
  const float4 chosen = scales[image];
  // These wrap around before the image.
  const uint y = row % height - top;
  const uint x = first - left;
  float8 values = 0;
  if (y < input_height) {
    const uint start = (image * input_height + y) * input_length;
    const int8 inside = x + LANE_NUMBERS < input_length;
    if (inside.s0 & inside.s7) {
      values = LoadFloats(TYPE_FLOAT32, input, start + x, 8);
    } else {
      const uint8 indices = start + ((x + LANE_NUMBERS) & as_uint8(inside));
      values =
          select(values, GatherFloats(TYPE_FLOAT32, input, indices), inside);
    }
  }
  const float8 steps =
      ONNXRUNTIME ? values / chosen.x : round(values * chosen.y);
  const uint8 codes =
      ToBytes(RoundTiesToEven(steps), (int8)((int)chosen.z), SYMMETRIC, 255);
  StoreBytes(codes, output, row * length + first, min(length - first, 8u));
}
