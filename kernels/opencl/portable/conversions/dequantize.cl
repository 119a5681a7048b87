// Dequantize, with the work items and the tables of quantize.cl.

KERNEL void run(__global const uchar* restrict input,
                __global uchar* restrict output,
                __global const uchar* restrict scales,
                __global const uchar* restrict zero_points, uint elements,
                uint period, int input_type, int output_type) {
  const uint index = get_global_id(0) * 8;
  if (index >= elements) return;
  const uint count = min(elements - index, 8u);
  const uint entry = index % period;
  const int8 steps = Load8Bit(input_type, input, index, count) -
                     as_int8(LoadWords(zero_points, entry));
  StoreFloats(
      output_type,
      Multiply(convert_float8(steps), as_float8(LoadWords(scales, entry))),
      output, index, count);
}
