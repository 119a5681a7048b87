// LayerNorm. Eight neighbouring work items share a pixel, and each has one of
// its partial sums.

static float StoredAt(__global const uchar* data, uint index) {
  if (INPUT_TYPE == TYPE_FLOAT32) return ((__global const float*)data)[index];
  return INPUT_TYPE == TYPE_INT8 ? (float)as_char(data[index])
                                 : (float)data[index];
}

#define REAL(channel)                                               \
  ((StoredAt(input, first + (channel)) - (float)input_zero_point) * \
   as_float(input_scale))
#define TOTAL(s)                           \
  (((s)[0] + (s)[4] + ((s)[2] + (s)[6])) + \
   ((s)[1] + (s)[5] + ((s)[3] + (s)[7])))

KERNEL void run(__global const uchar* restrict input,
                __global uchar* restrict output,
                __global const float* restrict scales,
                __global const float* restrict offsets, uint pixels,
                uint channels, int input_zero_point, int input_scale,
                int epsilon, int output_scale, int zero_point, int lowest,
                int highest) {
  __local double sums[WORK_ITEMS];
  __local float squares[WORK_ITEMS];

  // Spare teams repeat the last pixel, as they have to reach the barriers.
  const uint pixel = get_global_id(0) / 8;
  const uint first = min(pixel, pixels - 1) * channels;
  const uint item = get_local_id(0);
  const uint member = item % 8;
  const uint grouped = channels / 8 * 8;

  double sum = 0;
#pragma unroll 4
  for (uint c = member; c < grouped; c += 8) sum += REAL(c);
  sums[item] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  sum = TOTAL(sums + item - member);
  for (uint c = grouped; c < channels; ++c) sum += REAL(c);
  const float mean = (float)(sum / channels);

  float square = 0;
#pragma unroll 4
  for (uint c = member; c < grouped; c += 8)
    square = fma(REAL(c) - mean, REAL(c) - mean, square);
  squares[item] = square;
  barrier(CLK_LOCAL_MEM_FENCE);
  square = TOTAL(squares + item - member);
  for (uint c = grouped; c < channels; ++c)
    square = fma(REAL(c) - mean, REAL(c) - mean, square);
  const float factor = 1.f / sqrt(square / (float)channels + as_float(epsilon));

  for (uint c = member * 8; c < (pixel < pixels ? channels : 0); c += 64) {
    const uint count = min(channels - c, 8u);
    const float8 stored =
        INPUT_TYPE == TYPE_FLOAT32
            ? LoadFloats(TYPE_FLOAT32, input, first + c, count)
            : convert_float8(Load8Bit(INPUT_TYPE, input, first + c, count));
    const float8 reals =
        (stored - (float)input_zero_point) * as_float(input_scale);
    const float8 results = fma((reals - mean) * factor, vload8(0, scales + c),
                               vload8(0, offsets + c));
#if QUANTIZES
    StoreBytes(ToBytes(RoundTiesToEven(results / as_float(output_scale)),
                       (int8)(zero_point), lowest, highest),
               output, first + c, count);
#else
    StoreResults(TYPE_FLOAT32, results, output, first + c, count);
#endif
  }
}
