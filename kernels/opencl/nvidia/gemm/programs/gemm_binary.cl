// What a binary GEMM's sums start from, and how they are stored. Tensor cores
// count x AND w eight times as fast as x XOR w, and with bits as 0 and 1
//
//   dot = 4 * popcount(x AND w) - 2 * popcount(x) + a constant of the channel.
//
// A zero pad is loaded as -1, so the constant also depends on a pixel's class:
// how many taps miss the image on each side, up to EDGE_Y and EDGE_X. The
// tables are the scales, the offsets, and each class's constants. For a BIT
// output a constant has the threshold taken off and is halved. The tables end
// with four words: an 8-bit output's scale and its reciprocal, and the two
// constants of SignsOfBytes.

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

INLINE float4 RealsOf(int4 dots, global const int* restrict tables,
                      int channel) {
  global const float4* scales = (global const float4*)(tables + channel);
  return ExactSum(ExactProduct(convert_float4(dots), scales[0]),
                  scales[TABLE_PITCH / 4]);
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

// `flips` make the bytes unsigned, and `raise` then carries out of those that
// are +1.
INLINE uint SignsOfBytes(const uint words[4], uint flips, uint raise) {
  uint signs = 0;
  UNROLL for (int i = RUN / 4 - 1; i >= 0; --i) {
    const uint bytes = words[i] ^ flips;
    const uint inner = (bytes & 0x7F7F7F7F) + (raise & 0x7F7F7F7F);
    const uint carries = (bytes & raise | inner & (bytes | raise)) & 0x80808080;
    // The product gathers the four bits at its top.
    signs = FunnelRight(carries * 0x204081, signs, 28);
  }
  return signs;
}

INLINE void StoreRun(DESTINATION output, global const int* restrict tables,
                     local const uchar* lookups, Row row, int group,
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
#elif BYTE_OUTPUT
  const uint4 last = *(global const uint4*)(tables + LOOKUPS_OFFSET / 4 - 4);
  uint words[4];
  UNROLL for (int i = 0; i < RUN / 4; ++i) {
    float4 steps = RealsOf(dots[i], tables, channel + 4 * i);
    if (DIVIDES) steps = QuotientBy(steps, as_float(last.x), as_float(last.y));
    words[i] =
        RoundToBytes(steps, (OutputTerms){zero_point, low, high, OUTPUT_FLAGS});
  }
  StoreBytes(output, lookups, row, group, words, OUTPUT_ARGUMENTS);
  if (KEEPS_SIGNS)
    StoreBits(row.signs, row, channel, SignsOfBytes(words, last.z, last.w));
#else
  UNROLL for (int i = 0; i < RUN / 4; ++i) {
    const int first = channel + 4 * i;
    StoreWords(
        output, row, first,
        FLOAT_OUTPUT ? as_int4(RealsOf(dots[i], tables, first)) : dots[i]);
  }
#endif
}
