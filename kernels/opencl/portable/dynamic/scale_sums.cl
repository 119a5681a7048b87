// ScaleSums, and the Unary after it if there is one. A work item takes an octet
// of a pixel.

KERNEL void run(__global const uchar* restrict input,
                __global const float4* restrict scales,
                __global uchar* restrict output,
                __global const uint8* restrict weight_sums,
                __global const float8* restrict weight_scales,
                __global const float8* restrict bias, uint octets,
                uint channels, uint sharing_pixels, int chained, int activation
#ifdef APPLY_UNARY
                ,
                FUNCTION_PARAMETERS
#endif
) {
  const uint octet = get_global_id(0);
  if (octet >= octets) return;
  const uint pixel = octet / CeilDiv(channels, 8);
  const uint channel = octet % CeilDiv(channels, 8) * 8;
  const uint count = min(channels - channel, 8u);
  const float4 chosen = scales[pixel / sharing_pixels];
  const uint index = pixel * channels + channel;
  const uint8 raw = as_uint8(LoadFloats(TYPE_FLOAT32, input, index, count));
  const float8 sums =
      convert_float8(as_int8(raw - (uint)chosen.z * weight_sums[channel / 8]));
  const float8 own = weight_scales[channel / 8];
  const float8 values =
      chained ? sums * own * chosen.x : sums * (own * chosen.x);
  float8 results = Activate(activation, values + bias[channel / 8]);
#ifdef APPLY_UNARY
  results = APPLY_UNARY(results);
#endif
  StoreResults(TYPE_FLOAT32, results, output, index, count);
}
