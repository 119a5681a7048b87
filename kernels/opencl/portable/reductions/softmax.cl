// Softmax, as in kernels/reference/softmax.cc. A team of 2^team_bits
// neighbouring work items shares a pixel, an octet each at a time. A program
// has one of FLOATS, FIXED_POINT and TABLE.

struct Member {
  uint number;
  uint team_size;
  // The first element of the pixel.
  uint first;
  uint channels;
  // `channels`, or 0 in a spare team.
  uint stored_end;
};

#define FOR_OWN_OCTETS(channel, member, end)            \
  for (uint channel = member.number * 8; channel < end; \
       channel += member.team_size * 8)

static uint LanesAt(struct Member member, uint channel) {
  return min(member.channels - channel, 8u);
}

// The result of `combine` over the team's values, for all its members.
#define DEFINE_ACROSS_TEAM(name, type, combine)                          \
  static type name(type##8 lanes, struct Member member,                  \
                   __local type* shared) {                               \
    const type##4 fours = combine(lanes.lo, lanes.hi);                   \
    const type##2 twos = combine(fours.lo, fours.hi);                    \
    shared[get_local_id(0)] = combine(twos.lo, twos.hi);                 \
    barrier(CLK_LOCAL_MEM_FENCE);                                        \
    __local const type* team = shared + get_local_id(0) - member.number; \
    type result = team[0];                                               \
    for (uint i = 1; i < member.team_size; ++i) {                        \
      result = combine(result, team[i]);                                 \
    }                                                                    \
    return result;                                                       \
  }
#define PLUS(a, b) ((a) + (b))
DEFINE_ACROSS_TEAM(TeamMax, int, max)
DEFINE_ACROSS_TEAM(TeamSum, long, PLUS)

#if FLOATS

// Maps a float's bits to an int of the same order, and back.
#define ORDERED(bits) ((bits) ^ ((bits) >> 31 & INT_MAX))

// They are 0 where the logit is NaN.
static float8 Exponentials(float8 x, float largest, float beta) {
  const float8 logits = Multiply(Add(x, (float8)(-largest)), (float8)(beta));
  return select((float8)(0), Exp(logits), logits >= -87.f);
}

#define LOAD(channel)                                   \
  LoadFloats(input_type, input, member.first + channel, \
             LanesAt(member, channel))

#else

#define LOAD(channel) \
  Load8Bit(input_type, input, member.first + channel, LanesAt(member, channel))
#define ENTRIES(channel) GatherWords(table, as_uint8(largest - LOAD(channel)))

static long Product(long a, long b) { return (a * b + (1 << 30)) >> 31; }

// FixedReciprocal::Of, as its multiplier and its shift.
static int2 FixedReciprocal(long sum) {
  const uint bounded = min(sum, 1l << 28);
  const uint zeros = clz(bounded);
  const long fraction = bounded << zeros >> 1;
  // 48 / 17 and -32 / 17.
  long estimate = 1515870810 + Product(fraction, -1010580540);
  for (int i = 0; i < 3; ++i) {
    estimate += 4 * Product(estimate, (1 << 29) - Product(fraction, estimate));
  }
  return (int2)((int)min(2 * estimate, (long)INT_MAX), 35 - (int)zeros);
}

#endif

// Zero in the lanes past the last channel.
static uint8 OwnLanes(uint8 values, struct Member member, uint channel) {
  return values & as_uint8(LANE_NUMBERS < (uint8)(LanesAt(member, channel)));
}

__kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1))) void run(
    __global const uchar* restrict input, __global uchar* restrict output,
#if !FLOATS
    __global const uint* restrict table,
#endif
    int pixels, int channels, int team_bits, int input_type, int output_type,
    int divides, int factor_bits, int zero_point, int lowest, int highest) {
  // Spare teams repeat the last pixel, as they have to reach the barriers.
  const uint pixel = get_global_id(0) >> team_bits;
  const uint team_size = 1 << team_bits;
  const struct Member member = {get_local_id(0) & (team_size - 1), team_size,
                                min(pixel, (uint)pixels - 1) * channels,
                                channels, pixel < (uint)pixels ? channels : 0};
  const float factor = as_float(factor_bits);
  __local int maxima[WORK_ITEMS];
  int8 lane_maxima = INT_MIN;

#if FLOATS
  __local long sums[WORK_ITEMS];
  FOR_OWN_OCTETS(c, member, member.channels) {
    const float8 x = LOAD(c);
    const int8 bits = as_int8(select(x, (float8)(INFINITY), isnan(x)));
    lane_maxima = max(lane_maxima, ORDERED(bits));
  }
  const int ordered = TeamMax(lane_maxima, member, maxima);
  const float largest = as_float(ORDERED(ordered));
  long8 terms = 0;
  FOR_OWN_OCTETS(c, member, member.channels) {
    const uint8 bits = as_uint8(Exponentials(LOAD(c), largest, factor));
    terms += convert_long8(as_float8(OwnLanes(bits, member, c)) * 0x1p40f);
  }
  const float sum = (float)TeamSum(terms, member, sums) * 0x1p-40f;
  const float8 reciprocal = isinf(largest) ? 0 : Quotient(1, sum);
  FOR_OWN_OCTETS(c, member, member.stored_end) {
    const uint index = member.first + c;
    const uint lanes = LanesAt(member, c);
    if (!isinf(largest)) {
      StoreFloats(output_type,
                  Multiply(Exponentials(LOAD(c), largest, factor), reciprocal),
                  output, index, lanes);
    } else if (output_type == TYPE_FLOAT16) {
      // As bits, because devices differ in the NaN that they make.
      StoreShorts((uint8)(0x7E00), output, index, lanes);
    } else {
      StoreWords((uint8)(0x7FC00000), output, index, lanes);
    }
  }
#else
  FOR_OWN_OCTETS(c, member, member.channels) {
    lane_maxima = max(lane_maxima, LOAD(c));
  }
  const int largest = TeamMax(lane_maxima, member, maxima);

#if FIXED_POINT
  __local long sums[WORK_ITEMS];
  long8 terms = 0;
  FOR_OWN_OCTETS(c, member, member.channels) {
    terms += convert_long8(((OwnLanes(ENTRIES(c), member, c) >> 11) + 1) >> 1);
  }
  const int2 reciprocal = FixedReciprocal(TeamSum(terms, member, sums));
#elif TABLE
  // The order of this sum is part of the result, so the team only fetches the
  // terms, and its first member adds them.
  __local float8 terms[WORK_ITEMS];
  __local float sums[WORK_ITEMS];
  const uint item = get_local_id(0);
  float sum = 0;
  for (uint first = 0; first < member.channels; first += team_size * 8) {
    const uint c = first + member.number * 8;
    terms[item] = as_float8(
        c < member.channels ? OwnLanes(ENTRIES(c), member, c) : (uint8)(0));
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = 0; i < (member.number == 0 ? team_size : 0); ++i) {
      const float8 t = terms[item + i];
      sum = sum + t.s0 + t.s1 + t.s2 + t.s3 + t.s4 + t.s5 + t.s6 + t.s7;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  sums[item] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  sum = sums[item - member.number];
  const float reciprocal = divides ? 0 : Quotient(1, sum * factor);
#endif

  FOR_OWN_OCTETS(c, member, member.stored_end) {
#if FIXED_POINT
    const long8 high =
        (convert_long8(ENTRIES(c)) * (long)reciprocal.x + (1l << 30)) >> 31;
    const int8 steps = convert_int8(((high >> (reciprocal.y - 1)) + 1l) >> 1);
#elif TABLE
    const float8 entries = as_float8(ENTRIES(c));
    const int8 steps =
        divides ? RoundTiesToEven(
                      DivideForRounding(entries * factor, (float8)(sum)))
                : convert_int8(round(ClampSteps(entries * reciprocal)));
#endif
    StoreBytes(ToBytes(steps, (int8)(zero_point), lowest, highest), output,
               member.first + c, LanesAt(member, c));
  }
#endif
}
