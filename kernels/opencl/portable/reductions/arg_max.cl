// ArgMax. A team of 2^team_bits work items shares a line. Each element becomes
// a key, with its rank among equals below it, and the largest such pair wins.

#define NAN_KEY 0u

// Floats are compared by their bits, since a device may flush denormals.
static uint KeyOf(__global const uchar* input, uint at, bool smallest,
                  uint nan_key) {
  if (Is8Bit(TYPE)) {
    return 1 +
           (input[at] ^ (TYPE == TYPE_INT8 ? 0x80 : 0) ^ (smallest ? 0xFF : 0));
  }
  const bool is_half = TYPE == TYPE_FLOAT16;
  const uint bits = is_half ? (uint)((__global const ushort*)input)[at] << 16
                            : ((__global const uint*)input)[at];
  const uint size = bits & ~SIGN_BIT;
  if (size > (is_half ? 0x7C000000u : INFINITY_BITS)) return nan_key;
  return (bits != size) != smallest ? SIGN_BIT - size : SIGN_BIT + size;
}

__kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1))) void run(
    __global const uchar* restrict input, __global uchar* restrict output,
    uint lines, uint length, uint inner, uint team_bits, int index_bytes,
    int smallest, int last, int skips_nan) {
  __local ulong bests[WORK_ITEMS];

  const uint own = get_local_id(0);
  const uint team = 1u << team_bits;
  const uint member = own & (team - 1);
  const uint line = get_global_id(0) >> team_bits;
  const uint start = line / inner * length * inner + line % inner;
  const uint end = line < lines ? length : 0;
  const uint rank_flip = last ? 0 : UINT_MAX;
  ulong best = 0;
  for (uint index = member; index < end; index += team) {
    const uint key = KeyOf(input, start + index * inner, smallest,
                           index == 0 && !skips_nan ? UINT_MAX : NAN_KEY);
    best = max(best, upsample(key, index ^ rank_flip));
  }
  bests[own] = best;
  barrier(CLK_LOCAL_MEM_FENCE);

  // In two rounds, of up to eight each.
  if (member < 8) {
    for (uint other = 8; other < team; other += 8)
      best = max(best, bests[own + other]);
    bests[own] = best;
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  if (member != 0 || line >= lines) return;
  for (uint other = 1; other < min(team, 8u); ++other)
    best = max(best, bests[own + other]);
  const uint index = best >> 32 == NAN_KEY ? 0 : (uint)best ^ rank_flip;
  if (index_bytes == 8) {
    ((__global ulong*)output)[line] = index;
  } else {
    ((__global uint*)output)[line] = index;
  }
}
