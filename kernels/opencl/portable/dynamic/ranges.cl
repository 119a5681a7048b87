// Extremes, or with CHOOSES, ChooseScale. A work group takes `each` floats, one
// of an image's `parts`.

// How far a range reaches below 0 and above it. Neither is NaN or -0.
static float2 Widest(float2 a, float2 b) { return select(a, b, b > a); }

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

KERNEL void run(__global const float* restrict input,
                __global float* restrict output, uint elements, uint parts,
                uint each) {
  __local float2 reaches[WORK_ITEMS];

  const uint group = get_group_id(0);
  const uint item = get_local_id(0);
  const uint first = group % parts * each;
  const uint count = min(each, elements - first);
  __global const float* floats = input + group / parts * elements + first;
  float2 reach = 0;
#pragma unroll 8
  for (uint i = item; i < count; i += WORK_ITEMS)
    reach = Widest(reach, (float2)(-floats[i], floats[i]));
  reaches[item] = reach;
  barrier(CLK_LOCAL_MEM_FENCE);

  if (item != 0) return;
  for (uint i = 1; i < WORK_ITEMS; ++i) reach = Widest(reach, reaches[i]);
#if CHOOSES
  vstore4(ScaleFor(min(reach.x, FLT_MAX), min(reach.y, FLT_MAX)), group,
          output);
#else
  // A difference from 0 has no sign where it is 0.
  vstore2((float2)(0.f - reach.x, reach.y), group, output);
#endif
}
