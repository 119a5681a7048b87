// LayerNorm. A TEAM of work items shares a pixel: eight, each with one of its
// partial sums, or one with them all. Where there are too few pixels to fill
// the device, several `teams` take the same one, and each writes a part of it.

// A byte is read into the low bits of a float that counts in units, which
// spares a slow conversion. Its element is then that float less ORIGIN.
#define RAISE (INPUT_TYPE == TYPE_INT8 ? 128u : 0u)
#define UNITS (as_uint(0x1p23f) | RAISE)
#define ORIGIN (INPUT_TYPE == TYPE_FLOAT32 ? 0.f : 0x1p23f + RAISE)

static float StoredAt(__global const uchar* data, uint index) {
  if (INPUT_TYPE == TYPE_FLOAT32) return ((__global const float*)data)[index];
  return as_float(data[index] ^ UNITS);
}

static float8 StoredOctet(__global const uchar* data, uint index, uint count) {
  return INPUT_TYPE == TYPE_FLOAT32
             ? LoadFloats(TYPE_FLOAT32, data, index, count)
             : as_float8(as_uint8(Load8Bit(TYPE_UINT8, data, index, count)) ^
                         UNITS);
}

#define REAL_OF(stored) \
  (((stored) - (ORIGIN + input_zero_point)) * as_float(input_scale))
#define REAL(channel) REAL_OF(StoredAt(input, first + (channel)))
#define REALS(channel, count) \
  REAL_OF(StoredOctet(input, first + (channel), count))
#define TOTAL(s) ((s.s0 + s.s4 + (s.s2 + s.s6)) + (s.s1 + s.s5 + (s.s3 + s.s7)))

// A work item's share of an octet, and how the team gathers its partial sums.
#if TEAM == 1
#define SHARE(type) type##8
#define SHARE_AT(channel) REALS(channel, 8)
#define GATHER(all, own, shared) all = own
#define WIDEN convert_double8
#else
#define SHARE(type) type
#define SHARE_AT(channel) REAL((channel) + member)
#define GATHER(all, own, shared) \
  shared[item] = own;            \
  barrier(CLK_LOCAL_MEM_FENCE);  \
  all = vload8(item / 8, shared)
#define WIDEN (double)
#endif

KERNEL void run(__global const uchar* restrict input,
                __global uchar* restrict output,
                __global const float8* restrict scales,
                __global const float8* restrict offsets, uint pixels,
                uint teams, uint channels, int input_zero_point,
                int input_scale, int epsilon, int output_scale, int zero_point,
                int lowest, int highest) {
  __local double sums[WORK_ITEMS];
  __local float squares[WORK_ITEMS];

  // Spare teams repeat the last pixel, as they have to reach the barriers.
  const uint pixel = get_global_id(0) / (teams * TEAM);
  const uint first = min(pixel, pixels - 1) * channels;
  const uint item = get_local_id(0);
  const uint member = item % TEAM;
  const uint grouped = channels / 8 * 8;

  SHARE(double) own_sum = 0;
#pragma unroll 8
  for (uint c = 0; c < grouped; c += 8) own_sum += WIDEN(SHARE_AT(c));
  double8 all_sums;
  GATHER(all_sums, own_sum, sums);
  double sum = TOTAL(all_sums);
  for (uint c = grouped; c < channels; ++c) sum += REAL(c);
  const float mean = (float)(sum / channels);

  SHARE(float) own_square = 0;
#pragma unroll 8
  for (uint c = 0; c < grouped; c += 8) {
    const SHARE(float) distance = SHARE_AT(c) - mean;
    own_square = fma(distance, distance, own_square);
  }
  float8 all_squares;
  GATHER(all_squares, own_square, squares);
  float square = TOTAL(all_squares);
  for (uint c = grouped; c < channels; ++c)
    square = fma(REAL(c) - mean, REAL(c) - mean, square);
  const float factor = 1.f / sqrt(square / (float)channels + as_float(epsilon));

  for (uint c = get_global_id(0) % (teams * TEAM) * 8;
       c < (pixel < pixels ? channels : 0); c += 8 * teams * TEAM) {
    const uint count = min(channels - c, 8u);
    const float8 reals = REALS(c, count);
    const float8 results =
        fma((reals - mean) * factor, scales[c / 8], offsets[c / 8]);
#if QUANTIZES
    StoreBytes(ToBytes(RoundTiesToEven(DivideForRounding(
                           results, (float8)(as_float(output_scale)))),
                       (int8)(zero_point), lowest, highest),
               output, first + c, count);
#else
    StoreResults(TYPE_FLOAT32, results, output, first + c, count);
#endif
  }
}
