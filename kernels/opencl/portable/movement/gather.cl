// Gather. A run is the `inner` elements that one position names.

KERNEL void run(__global const uchar* restrict input,
#if HAS_CONSTANT
                __global uchar* restrict output,
                __global const uchar* restrict indices,
#else
                __global const uchar* restrict indices,
                __global uchar* restrict output,
#endif
                int unit_bytes, uint units, uint run_units, uint count,
                uint outer, int index_bytes, uint axes, int size0, int size1,
                int size2, int size3) {
  const uint to = get_global_id(0);
  if (to >= units) return;
  const uint column = to / run_units % count;
  uint from = to / run_units / count;
  const uint first =
      ((HAS_CONSTANT ? 0 : from / outer) * count + column) * axes;
  const int sizes[] = {size0, size1, size2, size3};
#pragma unroll
  for (uint i = 0; i < 4; ++i) {
    if (i >= axes) continue;
    const long index = index_bytes == 4
                           ? ((__global const int*)indices)[first + i]
                           : ((__global const long*)indices)[first + i];
    from = from * sizes[i] +
           (uint)clamp(index + (index < 0 ? sizes[i] : 0), 0l, sizes[i] - 1l);
  }
  MoveUnit(input, from * run_units + to % run_units, output, to, unit_bytes);
}
