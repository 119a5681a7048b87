// BilinearResize. A work item computes eight channels of one column in a band
// of up to BAND_ROWS rows, and keeps its inputs while the rows share them. A
// work group stays within one band, and so finds the neighbours of each row
// once.
//
// A segmenter's enlarged scores are its largest tensor by far, and need not be
// stored. With REAL_PLANES the kernel writes them dequantized, in NCHW. With
// ARG_MAX a work item takes all the channels, and writes the best one's index.

// A Blending. Its fixed step may pass 32 bits, and so comes in two parts.
#define BLENDING(axis) \
  POSITIONS(axis), uint axis##_step, uint axis##_step_fraction
#define NEIGHBOURS_OF(axis, output)                                       \
  (RULE == RULE_TFLITE_FIXED                                              \
       ? StepNeighbours(output,                                           \
                        ((long)axis##_step << 10) + axis##_step_fraction, \
                        axis##_offset != 0, axis##_inputs - 1)            \
       : NeighboursAt(POSITION_OF(axis, output), axis##_inputs - 1))

#define WHOLE_WEIGHT ((float)(1 << BLEND_BITS))

typedef struct {
  int low;
  int high;
  float low_weight;
  float high_weight;
} Neighbours;

static Neighbours StepNeighbours(uint output, long step, bool centred,
                                 int last) {
  const long position = max((centred ? step / 2 - 512 : 0) + output * step, 0L);
  const int low = (int)min(position >> 10, (long)last);
  const float weight = (float)(((int)position & 1023) * 2);
  const Neighbours found = {low, min(low + 1, last), WHOLE_WEIGHT - weight,
                            weight};
  return found;
}

static Neighbours NeighboursAt(float position, int last) {
  if (RULE != RULE_TFLITE) position = clamp(position, 0.0f, (float)last);
  const int low = min((int)position, last);
  const float fraction = position - (float)low;
  Neighbours found = {low, min(low + 1, last), 1 - fraction, fraction};
  if (RULE == RULE_TFLITE && fraction <= 0) found.high = low;
  if (RULE == RULE_ONNX) {
    found.low_weight = low == last ? 0.5f : (float)found.high - position;
    if (low == last) found.high_weight = 0.5f;
  }
  if (METHOD == METHOD_FIXED_POINT) {
    found.high_weight = RULE == RULE_ONNX_FIXED ? 2 * floor(fraction * 1024)
                                                : rint(fraction * WHOLE_WEIGHT);
    found.low_weight = WHOLE_WEIGHT - found.high_weight;
  }
  return found;
}

static float8 LoadCorner(__global const uchar* input, uint index, uint count,
                         int zero_point, float scale) {
  if (IsFloat(TYPE)) return LoadFloats(TYPE, input, index, count);
  const float8 steps =
      convert_float8(Load8Bit(TYPE, input, index, count) - zero_point);
  return METHOD == METHOD_DEQUANTIZED ? Multiply(steps, (float8)(scale))
                                      : steps;
}

static float8 Step(float8 from, float8 to, float weight) {
  return Add(from, Multiply(Add(to, -from), (float8)(weight)));
}

static float8 Term(float8 value, float row_weight, float column_weight) {
  if (METHOD == METHOD_CHAINED) {
    return Multiply(Multiply(value, (float8)(row_weight)),
                    (float8)(column_weight));
  }
  return Multiply(value, (float8)(column_weight * row_weight));
}

// The corners are the top left, top right, bottom left and bottom right.
static float8 BlendFloats(float8 a, float8 b, float8 c, float8 d, Neighbours y,
                          Neighbours x) {
  if (METHOD == METHOD_DIFFERENCES) {
    return Step(Step(a, b, x.high_weight), Step(c, d, x.high_weight),
                y.high_weight);
  }
  a = Term(a, y.low_weight, x.low_weight);
  b = Term(b, y.low_weight, x.high_weight);
  c = Term(c, y.high_weight, x.low_weight);
  d = Term(d, y.high_weight, x.high_weight);
  return Add(METHOD == METHOD_CHAINED ? Add(Add(a, c), b) : Add(Add(a, b), c),
             d);
}

// What a row's left corner is held as. In fixed point that is the bits of its
// blend with the right one, which a float holds exactly.
static float8 Held(float8 left, float8 right, Neighbours x) {
  if (METHOD != METHOD_FIXED_POINT) return left;
  return as_float8(convert_int8(left * x.low_weight + right * x.high_weight));
}

// In steps from the zero point. `rounding` is a BlendRounding.
static int8 BlendBytes(float8 a, float8 b, float8 c, float8 d, Neighbours y,
                       Neighbours x, float scale, int2 rounding) {
  if (METHOD == METHOD_FIXED_POINT) {
    const int8 sum =
        as_int8(a) * (int)y.low_weight + as_int8(c) * (int)y.high_weight;
    return (sum + select((int8)(rounding.x), (int8)(rounding.y), sum)) >>
           2 * BLEND_BITS;
  }
  const float8 sum = BlendFloats(a, b, c, d, y, x);
  if (METHOD != METHOD_DEQUANTIZED) {
    return convert_int8(METHOD == METHOD_CHAINED ? sum + 0.5f : sum);
  }
  const float8 steps = DivideForRounding(sum, (float8)(scale));
  return convert_int8(rint(clamp(steps, -1024.0f, 1024.0f))) & ~isnan(sum);
}

#if REAL_PLANES
#define OPTIONS , int real_zero_point, uint real_scale_bits
#elif ARG_MAX
#define OPTIONS , int index_bytes, uint key_flips

// The best of eight keys, each a raised byte above its channel's index. Spare
// lanes repeat the last byte, and so take its index too.
static uint BestKey(int8 raised, uint channel, uint count, uint flips) {
  const uint8 keys =
      (as_uint8(raised) << INDEX_BITS | LaneIndices(channel, count)) ^ flips;
  const uint4 four = max(keys.lo, keys.hi);
  return max(max(four.x, four.y), max(four.z, four.w));
}
#else
#define OPTIONS
#endif

KERNEL void run(__global const uchar* restrict input,
                __global uchar* restrict output, uint band_rows, uint channels,
                int zero_point, uint scale_bits, int positive_rounding,
                int negative_rounding, BLENDING(y), BLENDING(x) OPTIONS) {
  __local Neighbours rows[BAND_ROWS];

  const uint column_items = ARG_MAX ? 1 : CeilDiv(channels, 8);
  const uint band_groups = CeilDiv(x_outputs * column_items, WORK_ITEMS);
  const uint bands = CeilDiv(y_outputs, band_rows);
  const uint group = get_group_id(0);
  const uint image = group / band_groups / bands;
  const uint top = group / band_groups % bands * band_rows;
  const uint row_count = min(y_outputs - top, band_rows);
  const uint own = get_local_id(0);
  if (own < row_count) rows[own] = NEIGHBOURS_OF(y, top + own);
  barrier(CLK_LOCAL_MEM_FENCE);

  const uint item = group % band_groups * WORK_ITEMS + own;
  if (item >= x_outputs * column_items) return;
  // Neighbouring work items write neighbouring elements.
  const uint column = REAL_PLANES ? item % x_outputs : item / column_items;
  uint channel = 8 * (REAL_PLANES ? item / x_outputs : item % column_items);
  const uint first_pixel = (image * y_outputs + top) * x_outputs + column;
  const float scale = as_float(scale_bits);
  const int lowest = TYPE == TYPE_INT8 ? -128 : 0;
  const Neighbours x = NEIGHBOURS_OF(x, column);
#define CORNER(row, pixel)                                                \
  LoadCorner(                                                             \
      input,                                                              \
      ((image * y_inputs + row) * x_inputs + pixel) * channels + channel, \
      count, zero_point, scale)
#if ARG_MAX
  __local uint best_keys[BAND_ROWS][WORK_ITEMS];
  for (uint i = 0; i < row_count; ++i) best_keys[i][own] = 0;
#endif
  do {
    const uint count = min(channels - channel, 8u);
    float8 a = 0, b = 0, c = 0, d = 0;
    int2 held = -1;
    for (uint i = 0; i < row_count; ++i) {
      const Neighbours y = rows[i];
      if (y.low != held.x) {
        b = y.low == held.y ? d : CORNER(y.low, x.high);
        a = y.low == held.y ? c : Held(CORNER(y.low, x.low), b, x);
      }
      if (y.high != held.y) {
        d = CORNER(y.high, x.high);
        c = Held(CORNER(y.high, x.low), d, x);
      }
      held = (int2)(y.low, y.high);
      const uint pixel = first_pixel + i * x_outputs;
      if (IsFloat(TYPE)) {
        StoreFloats(TYPE, BlendFloats(a, b, c, d, y, x), output,
                    pixel * channels + channel, count);
        continue;
      }
      const int8 steps =
          BlendBytes(a, b, c, d, y, x, scale,
                     (int2)(positive_rounding, negative_rounding));
      const int8 bytes = clamp(steps + zero_point, lowest, lowest + 255);
#if REAL_PLANES
      const uint plane = y_outputs * x_outputs;
      __global float* const to =
          (__global float*)output +
          (pixel + (image * (channels - 1) + channel) * plane);
      const float8 reals = Multiply(convert_float8(bytes - real_zero_point),
                                    (float8)(as_float(real_scale_bits)));
#define STORE_IN_PLANE(lane, real) to[lane * plane] = real
      FOR_LANES(STORE_IN_PLANE, reals, count);
#elif ARG_MAX
      best_keys[i][own] =
          max(best_keys[i][own],
              BestKey(bytes - lowest, channel, count, key_flips));
#else
      StoreBytes(as_uint8(bytes), output, pixel * channels + channel, count);
#endif
    }
    channel += 8;
  } while (ARG_MAX && channel < channels);
#if ARG_MAX
  for (uint i = 0; i < row_count; ++i) {
    const uint pixel = first_pixel + i * x_outputs;
    const uint index = (best_keys[i][own] ^ key_flips) % (1 << INDEX_BITS);
    if (index_bytes == 8) {
      ((__global ulong*)output)[pixel] = index;
    } else {
      ((__global uint*)output)[pixel] = index;
    }
  }
#endif
}
