// Extremes, or with CHOOSES, ChooseScale. A work group takes `each` floats, one
// of an image's `parts`.

// A reach is how far a range goes below 0 or above it, and is neither NaN nor
// -0. `b` may be either.
#define WIDER(a, b) select(a, b, (b) > (a))

static float Widest(float8 reaches) {
  const float4 four = fmax(reaches.lo, reaches.hi);
  return fmax(fmax(four.x, four.y), fmax(four.z, four.w));
}

#if CHOOSES
// A ChosenScale.
static float4 ScaleFor(float below, float above) {
#if SYMMETRIC
  const float reach = max(below, above);
  const float4 chosen = (float4)(reach / 127.f, 127.f / reach, 128, 0);
#elif ONNXRUNTIME
  const float scale = (above + below) / 255.f;
  const float4 chosen =
      (float4)(scale, 1.f / scale, rint(fmin(below / scale, 255.f)), 0);
#else
  const double step = (double)(above + below) / 255;
  const double zero = 128 + below / step < 127 + above / step
                          ? below / step - 128
                          : 127 - above / step;
  const float4 chosen =
      (float4)((float)step, 1.f / (float)step, (float)round(zero) + 128, 0);
#endif
  return chosen.x < FLT_MIN ? (float4)(1, 1, ONNXRUNTIME ? 0 : 128, 0) : chosen;
}
#endif

KERNEL void run(__global const uchar* restrict input,
                __global float* restrict output, uint elements, uint parts,
                uint each) {
  __local float belows[WORK_ITEMS];
  __local float aboves[WORK_ITEMS];

  const uint group = get_group_id(0);
  const uint item = get_local_id(0);
  const uint in_image = group % parts * each;
  const uint count = min(each, elements - in_image);
  const uint first = group / parts * elements + in_image;
  float8 below = 0;
  float8 above = 0;
#pragma unroll 4
  for (uint i = 8 * item; i < count; i += 8 * WORK_ITEMS) {
    const float8 values =
        LoadFloats(TYPE_FLOAT32, input, first + i, min(count - i, 8u));
    below = WIDER(below, -values);
    above = WIDER(above, values);
  }
  belows[item] = Widest(below);
  aboves[item] = Widest(above);
  barrier(CLK_LOCAL_MEM_FENCE);

  if (item != 0) return;
#pragma unroll
  for (uint i = 0; i < WORK_ITEMS / 8; ++i) {
    below = fmax(below, vload8(i, belows));
    above = fmax(above, vload8(i, aboves));
  }
  const float2 reach = (float2)(Widest(below), Widest(above));
#if CHOOSES
  vstore4(ScaleFor(min(reach.x, FLT_MAX), min(reach.y, FLT_MAX)), group,
          output);
#else
  // A difference from 0 has no sign where it is 0.
  vstore2((float2)(0.f - reach.x, reach.y), group, output);
#endif
}
