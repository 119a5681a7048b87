// What a binary GEMM's sums start from, and how they are stored. Tensor cores
// count x AND w eight times as fast as x XOR w, and with bits as 0 and 1
//
//   dot = 4 * popcount(x AND w) - 2 * popcount(x) + a constant of the channel.
//
// A zero pad is loaded as -1, so the constant also depends on a pixel's class:
// how many taps miss the image on each side, up to EDGE_Y and EDGE_X. The
// tables are the scales, the offsets, and each class's constants. For a BIT
// output a constant has the threshold taken off and is halved.

#define TENSOR_PARAMETERS \
  global const uchar* restrict input, global uchar* restrict output
#define LOAD_ADDENDS(row)
#define OUTPUT_PARAMETERS int unused
#define OUTPUT_ARGUMENTS unused

INLINE int4 InitialSums(global const int* restrict tables, int channel) {
  return 0;
}

// How many taps lie within `distance` of one end of the kernel.
INLINE int TapsWithin(int distance, int dilation, int most) {
  return min((uint)max(distance + dilation - 1, 0) / dilation, (uint)most);
}

INLINE int AxisClass(int first, int size, int taps, int dilation, int edge) {
  const int overhang = first + (taps - 1) * dilation + 1 - size;
  return TapsWithin(-first, dilation, edge) * (edge + 1) +
         TapsWithin(overhang, dilation, edge);
}

INLINE int ClassOf(Geometry geometry, Corner corner) {
  return AxisClass(corner.y, geometry.height, TAPS_Y, DILATION_Y, EDGE_Y) *
             (EDGE_X + 1) * (EDGE_X + 1) +
         AxisClass(corner.x, geometry.width, TAPS_X, DILATION_X, EDGE_X);
}

INLINE global const int4* ConstantsOf(global const int* restrict tables,
                                      Row row, int channel) {
  return (global const int4*)(tables +
                              ((2 + row.pixel_class) * TABLE_PITCH + channel));
}

// Stores the low RUN bits.
INLINE void StoreBits(global uchar* restrict output, Row row, int channel,
                      uint bits) {
  if (!row.wanted) return;
  global uchar* to = output + (row.pixel * (TABLE_PITCH / 8) + channel / 8);
  if (RUN == 16) {
    *(global ushort*)to = bits;
  } else {
    *to = bits;
  }
}

INLINE uint AppendSign(uint signs, int value) {
  return FunnelRight(value, signs, 31);
}

INLINE void StoreRun(global uchar* restrict output,
                     global const int* restrict tables, Row row, int group,
                     const int4 sums[RUN / 4], int input_sum,
                     OUTPUT_PARAMETERS) {
  const int channel = RunChannel(group);
  global const int4* constants = ConstantsOf(tables, row, channel);
  int4 dots[RUN / 4];
  UNROLL for (int i = 0; i < RUN / 4; ++i) {
    dots[i] = (BIT_OUTPUT ? 1 : 2) * (2 * sums[i] - input_sum) + constants[i];
  }
#if BIT_OUTPUT
  uint signs = 0;
  UNROLL for (int i = RUN / 4 - 1; i >= 0; --i) {
    signs = AppendSign(AppendSign(signs, dots[i].w), dots[i].z);
    signs = AppendSign(AppendSign(signs, dots[i].y), dots[i].x);
  }
  StoreBits(output, row, channel, ~signs);
#else
  if (!row.wanted) return;
  UNROLL for (int i = 0; i < RUN / 4; ++i) {
    const int first = channel + 4 * i;
    int4 values = dots[i];
    if (FLOAT_OUTPUT) {
      global const float4* scales = (global const float4*)(tables + first);
      values =
          as_int4(convert_float4(values) * scales[0] + scales[TABLE_PITCH / 4]);
    }
    global int* to = (global int*)output + (row.pixel * CHANNELS + first);
    if (CHANNELS % 4 == 0) {
      if (first < CHANNELS) *(global int4*)to = values;
    } else {
      if (first < CHANNELS) to[0] = values.x;
      if (first + 1 < CHANNELS) to[1] = values.y;
      if (first + 2 < CHANNELS) to[2] = values.z;
      if (first + 3 < CHANNELS) to[3] = values.w;
    }
  }
#endif
}
