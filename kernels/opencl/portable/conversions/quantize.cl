// Quantize. A work item takes eight elements, across the ends of pixels. The
// tables repeat after `period` entries, and run on for seven more.

KERNEL void run(__global const uchar* restrict input,
                __global uchar* restrict output,
                __global const uchar* restrict scales,
                __global const uchar* restrict zero_points, uint elements,
                uint period, int input_type, int multiplies, int ties_away,
                int lowest, int highest) {
  const uint index = get_global_id(0) * 8;
  if (index >= elements) return;
  const uint count = min(elements - index, 8u);
  const uint entry = index % period;
  StoreBytes(QuantizeOctet(LoadFloats(input_type, input, index, count),
                           as_float8(LoadWords(scales, entry)),
                           as_int8(LoadWords(zero_points, entry)), multiplies,
                           ties_away, lowest, highest),
             output, index, count);
}
