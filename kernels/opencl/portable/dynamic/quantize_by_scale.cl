// QuantizeByScale. A work item takes an octet of a pixel of the output.

KERNEL void run(__global const uchar* restrict input,
                __global const float4* restrict scales,
                __global uchar* restrict output, uint octets, uint channels,
                uint sharing_pixels, uint top, uint input_height, uint height,
                uint left, uint input_width, uint width) {
  const uint octet = get_global_id(0);
  if (octet >= octets) return;
  const uint pixel = octet / CeilDiv(channels, 8);
  const uint channel = octet % CeilDiv(channels, 8) * 8;
  const uint count = min(channels - channel, 8u);
  const float4 chosen = scales[pixel / sharing_pixels];
  // These wrap around before the image.
  const uint y = pixel / width % height - top;
  const uint x = pixel % width - left;
  float8 values = 0;
  if (y < input_height && x < input_width) {
    const uint row = pixel / width / height * input_height + y;
    values = LoadFloats(TYPE_FLOAT32, input,
                        (row * input_width + x) * channels + channel, count);
  }
  const float8 steps =
      ONNXRUNTIME ? values / chosen.x : round(values * chosen.y);
  const uint8 codes =
      ToBytes(RoundTiesToEven(steps), (int8)((int)chosen.z), SYMMETRIC, 255);
  StoreBytes(codes, output, pixel * channels + channel, count);
}
