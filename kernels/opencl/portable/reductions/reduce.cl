// Reduces the taps of an octet of outputs, as kernels/reference/pooling.cc
// does. pool.cl and mean.cl say where they are. A program has one of MAX_BYTES,
// AVERAGE_BYTES and FLOATS, and a mean may have IN_ORDER.

// A Reducer, and the Divisor of a layer whose outputs all have the same.
struct Reducer {
  int method;
  int type;
  int activation;
  int input_zero_point;
  float input_scale;
  float output_scale;
  int output_zero_point;
  int output_min;
  int output_max;
  float scale;
  float offset;
  int multiplier;
  int shift;
};

#define REDUCER_PARAMETERS                                                     \
  int method, int type, int activation, int input_zero_point, int input_scale, \
      int output_scale, int output_zero_point, int output_min, int output_max, \
      int scale, int offset, int multiplier, int shift
#define REDUCER_FIELDS                                                   \
  method, type, activation, input_zero_point, as_float(input_scale),     \
      as_float(output_scale), output_zero_point, output_min, output_max, \
      as_float(scale), as_float(offset), multiplier, shift

// Positions and steps are in elements.
struct Walk {
  // Four nested loops, from the outermost.
  uint4 counts;
  uint4 steps;
  uint first_tap;
  uint lanes;
  uint lane_step;
  // Whether each tap is a whole, aligned octet.
  bool aligned;
  uint output;
  // What an average divides by.
  long divisor;
};

// An exact sum is shared by 2^slice_bits work items of a group, each with a
// slice of the innermost loop. Neighbouring items have neighbouring octets.
struct Share {
  uint octet;
  uint slice;
  uint slice_bits;
  bool stores;
};

// Spare items repeat the last octet, as they have to reach the barrier.
static struct Share ShareOf(uint octets, uint slice_bits) {
  const uint width = WORK_ITEMS >> slice_bits;
  const uint octet = get_group_id(0) * width + (get_local_id(0) & (width - 1));
  const uint slice = ((uint)get_local_id(0) << slice_bits) / WORK_ITEMS;
  const struct Share share = {min(octet, octets - 1), slice, slice_bits,
                              octet < octets && slice == 0};
  return share;
}

// `row` is the first tap of each pass of the innermost loop, in order.
#define FOR_ROWS(row, walk)                                                   \
  for (uint i = 0; i < walk.counts.s0; ++i)                                   \
    for (uint j = 0; j < walk.counts.s1; ++j)                                 \
      for (uint k = 0,                                                        \
                row = walk.first_tap + i * walk.steps.s0 + j * walk.steps.s1; \
           k < walk.counts.s2; ++k, row += walk.steps.s2)

static uint8 TapIndices(struct Walk walk, uint tap) {
  return tap + LaneIndices(0, walk.lanes) * walk.lane_step;
}

// Elements less the lowest of their type.
static int8 LoadRaised(__global const uchar* input, struct Walk walk, uint tap,
                       int type) {
  const uint2 words = walk.aligned
                          ? ((__global const uint2*)input)[tap / 8]
                          : as_uint2(GatherBytes(input, TapIndices(walk, tap)));
  return convert_int8(as_uchar8(words ^ (type == TYPE_INT8 ? 0x80808080u : 0)));
}

static int Lowest(int type) { return type == TYPE_INT8 ? -128 : 0; }

#if IN_ORDER

// A sum in floats cannot be shared, as its order decides the result. So a work
// item takes one output, with so many of its loads in flight.
#define LOADS 32

// The sum of a walk of one lane, on a device that keeps denormals.
static float SumInOrder(__global const uchar* restrict input,
                        struct Reducer reducer, struct Walk walk) {
#if FLOATS
#define LOAD_AT(tap) ((__global const uint*)input)[tap]
#define REAL(bits) as_float(bits)
#else
  // A float's low bits count its units, which spares a conversion.
  const uint units = as_uint(0x1p23f) | -Lowest(reducer.type);
  const float zero =
      0x1p23f + (reducer.input_zero_point - Lowest(reducer.type));
#define LOAD_AT(tap) input[tap]
#define REAL(bits) ((as_float((bits) ^ units) - zero) * reducer.input_scale)
#endif
#define FOR_LOADS _Pragma("unroll") for (uint n = 0; n < LOADS; ++n)
  const uint count = walk.counts.s3;
  const uint step = walk.steps.s3;
  float sum = 0;
  FOR_ROWS(row, walk) {
    uint next[LOADS];
    FOR_LOADS next[n] = LOAD_AT(row + min(n, count - 1) * step);
    uint done = 0;
    for (; done + 2 * LOADS <= count; done += LOADS) {
      FOR_LOADS {
        sum += REAL(next[n]);
        next[n] = LOAD_AT(row + (done + LOADS + n) * step);
      }
    }
    for (; done < count; done += LOADS) {
      FOR_LOADS {
        if (done + n < count) sum += REAL(next[n]);
        next[n] = LOAD_AT(row + min(done + LOADS + n, count - 1) * step);
      }
    }
  }
  return sum;
}

#endif

#if MAX_BYTES

static void Reduce(__global const uchar* restrict input,
                   __global uchar* restrict output, struct Reducer reducer,
                   struct Walk walk, struct Share share, __local int8* sums) {
  if (!share.stores) return;
  const uint columns = walk.counts.s3;
  int8 largest = 0;
  FOR_ROWS(row, walk) {
    // Three loads are in flight at once. A repeated tap does no harm.
    for (uint first = 0; first < columns; first += 3) {
#pragma unroll
      for (uint next = 0; next < 3; ++next) {
        const uint tap = row + min(first + next, columns - 1) * walk.steps.s3;
        largest = max(largest, LoadRaised(input, walk, tap, reducer.type));
      }
    }
  }
  StoreBytes(ToBytes(largest, (int8)(Lowest(reducer.type)), reducer.output_min,
                     reducer.output_max),
             output, walk.output, walk.lanes);
}

#elif FLOATS

// Orders floats that are not NaN, even if the device flushes denormals.
static int8 Rank(float8 x) {
  const int8 magnitude = as_int8(x) & INT_MAX;
  return select(magnitude, -magnitude, as_int8(x));
}

static int8 Exceeds(float8 x, float8 largest) {
  return FLUSHES_DENORMALS ? (Rank(x) > Rank(largest)) & ~isnan(x)
                           : x > largest;
}

static void Reduce(__global const uchar* restrict input,
                   __global uchar* restrict output, struct Reducer reducer,
                   struct Walk walk, struct Share share, __local int8* sums) {
  if (!share.stores) return;
  const bool averages = reducer.method != METHOD_MAX;
#if IN_ORDER
  float8 result = SumInOrder(input, reducer, walk);
#else
  float8 result = averages ? 0.f : -INFINITY;
  FOR_ROWS(row, walk) {
    for (uint column = 0; column < walk.counts.s3; ++column) {
      const uint tap = row + column * walk.steps.s3;
      const float8 x =
          walk.aligned
              ? LoadFloatOctet(reducer.type, input, tap / 8)
              : GatherFloats(reducer.type, input, TapIndices(walk, tap));
      result =
          averages ? Add(result, x) : select(result, x, Exceeds(x, result));
    }
  }
#endif
  if (averages) result = Quotients(result, (float)walk.divisor, (int8)(-1));
  StoreFloats(reducer.type, Activate(reducer.activation, result), output,
              walk.output, walk.lanes);
}

#elif AVERAGE_BYTES

// These two give the output before its clamp.

static int8 FromRealSum(struct Reducer reducer, float8 sum, int count) {
  const int early =
      reducer.method == METHOD_DEQUANTIZED ? 0 : reducer.output_zero_point;
  const float8 near = sum / (float)count / reducer.output_scale;
  // Below 512, two divisions and a sum are off by less than 2^-10.
  const int8 unsure = ~(fabs(near - rint(near)) < 0.5f - 0x1p-10f) |
                      ((float8)(reducer.output_scale) < 0x1p-100f) |
                      ((float8)(reducer.output_scale) > 0x1p100f);
  const float8 steps = Quotients(Quotients(sum, (float)count, unsure),
                                 reducer.output_scale, unsure);
  return RoundTiesToEven(steps + (float)early) +
         (reducer.output_zero_point - early);
}

// `steps` is the sum of the elements less their zero point.
static int8 FromExactSum(struct Reducer reducer, int8 steps, int count) {
  const int8 sum = steps + count * reducer.input_zero_point;
  switch (reducer.method) {
    case METHOD_FLOAT_SCALE:
      return RoundTiesToEven(convert_float8(steps) * reducer.scale) +
             reducer.output_zero_point;
    case METHOD_FLOAT_AFFINE:
      return RoundTiesToEven(convert_float8(sum) * reducer.scale +
                             reducer.offset);
    case METHOD_FIXED_POINT:
      return NarrowSteps(ScaleGemmlowp(convert_long8(steps),
                                       (long8)(reducer.multiplier),
                                       (int8)(reducer.shift))) +
             reducer.output_zero_point;
    default: {
      const int8 magnitude =
          as_int8((abs(sum) + (uint)count / 2) / (uint)count);
      return select(magnitude, -magnitude, sum);
    }
  }
}

static void Reduce(__global const uchar* restrict input,
                   __global uchar* restrict output, struct Reducer reducer,
                   struct Walk walk, struct Share share, __local int8* sums) {
  const bool dequantizes = reducer.method == METHOD_DEQUANTIZED ||
                           reducer.method == METHOD_DEQUANTIZED_AFFINE;
  const int zero = reducer.input_zero_point - Lowest(reducer.type);
  const uint slices = 1 << share.slice_bits;
  float8 real_sum = 0;
  int8 sum = 0;
#if IN_ORDER
  real_sum = SumInOrder(input, reducer, walk);
#else
#define STEPS_AT(column) \
  (LoadRaised(input, walk, row + column * walk.steps.s3, reducer.type) - zero)
  FOR_ROWS(row, walk) {
    if (dequantizes) {
      for (uint column = 0; column < walk.counts.s3; ++column) {
        real_sum = Add(real_sum, Multiply(convert_float8(STEPS_AT(column)),
                                          (float8)(reducer.input_scale)));
      }
    } else {
#pragma unroll 4
      for (uint column = share.slice; column < walk.counts.s3; column += slices)
        sum += STEPS_AT(column);
    }
  }
#endif

  const uint item = get_local_id(0);
  sums[item] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (!share.stores) return;
  for (uint slice = 1; slice < slices; ++slice) {
    sum += sums[item + slice * (WORK_ITEMS >> share.slice_bits)];
  }
  const int8 result = dequantizes ? FromRealSum(reducer, real_sum, walk.divisor)
                                  : FromExactSum(reducer, sum, walk.divisor);
  StoreBytes(ToBytes(result, (int8)(0), reducer.output_min, reducer.output_max),
             output, walk.output, walk.lanes);
}

#endif
