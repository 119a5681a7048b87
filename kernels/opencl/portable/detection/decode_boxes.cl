// DecodeBoxes. A work item writes one Detection.

// The same operations as Exponential of engine/cpu/drivers/detection.cc.
static double Exponential(double x) {
  if (!(fabs(x) < 700)) return x < 0 ? 0 : x * (double)INFINITY;
  const double n = rint(x * 1.4426950408889634);
  const double r = x - n * 0x1.62e42feep-1 - n * 0x1.a39ef35793c76p-33;
  double series = 1;
#pragma unroll
  for (int term = 14; term > 0; --term)
    series = 1 + series * (r * (1.0 / term));
  return series * as_double((long)(n + 1023) << 52);
}

static float ValueOf(__global const uchar* data, uint index, int type,
                     int zero_point, int scale_bits) {
  if (type == TYPE_FLOAT32) return ((__global const float*)data)[index];
  const int code =
      type == TYPE_INT8 ? (int)as_char(data[index]) : (int)data[index];
  return (float)(code - zero_point) * as_float(scale_bits);
}

KERNEL void run(__global const uchar* restrict encodings,
                __global const uchar* restrict scores,
#if !PER_CLASS
                __global const uint* restrict labels,
#endif
                __global float8* restrict output,
                __global const float4* restrict priors,
                __global const float* restrict divisors, uint boxes, uint lists,
                uint anchors, uint background_classes, int min_score,
                uint encoding_channels, int encoding_type,
                int encoding_zero_point, int encoding_scale,
                uint score_channels, int score_type, int score_zero_point,
                int score_scale) {
  const uint box = get_global_id(0);
  if (box >= boxes) return;
  const uint pixel = box / anchors / lists * anchors + box % anchors;
#if PER_CLASS
  const uint label = box / anchors % lists;
#else
  const uint label = labels[pixel];
#endif
  const float score =
      ValueOf(scores, pixel * score_channels + background_classes + label,
              score_type, score_zero_point, score_scale);
  float8 detection = 0;
  if (score >= as_float(min_score)) {
    double codes[4];
#pragma unroll
    for (uint i = 0; i < 4; ++i) {
      codes[i] =
          (double)ValueOf(encodings, pixel * encoding_channels + i,
                          encoding_type, encoding_zero_point, encoding_scale) /
          divisors[i];
    }
    const double4 prior = convert_double4(priors[box % anchors]);
    const float2 centre =
        convert_float2((double2)(codes[0], codes[1]) * prior.hi + prior.lo);
    const float2 reach = convert_float2(
        0.5 * (double2)(Exponential(codes[2]), Exponential(codes[3])) *
        prior.hi);
    const float4 edges = (float4)(centre - reach, centre + reach);
    if (all(isfinite(edges)))
      detection = (float8)(edges, (float)label, score, 1, 0);
  }
  output[box] = detection;
}
