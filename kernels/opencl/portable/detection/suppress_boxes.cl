// Suppression. A work group takes a list, and a work item every ITEMS-th box of
// it. In each round the items drop what the last winner hides, and put up the
// best of the rest.

// The larger, the better the box, and never 0. Its low half gives the index
// back.
static ulong RankOf(float score, uint index) {
  const uint bits = as_uint(score) == SIGN_BIT ? 0 : as_uint(score);
  return upsample((bits & SIGN_BIT) != 0 ? ~bits : bits | SIGN_BIT, ~index);
}

static float AreaOf(float2 sides) { return sides.x * sides.y; }

static bool Hides(float4 a, float4 b, float max_overlap) {
  const float a_area = AreaOf(a.hi - a.lo);
  const float b_area = AreaOf(b.hi - b.lo);
  const float both = AreaOf(fmax(fmin(a.hi, b.hi) - fmax(a.lo, b.lo), 0.f));
  return a_area > 0 && b_area > 0 &&
         both / (a_area + b_area - both) > max_overlap;
}

__kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void run(
    __global const float8* restrict input, __global float8* restrict output,
    uint boxes, uint count, int max_overlap) {
  // An item's word has a bit for each of 32 of its boxes that is still in play.
  __local uint in_play[MAX_BOXES / 32];
  __local ulong item_ranks[ITEMS];
  __local ulong team_ranks[ITEMS / 16];

  const uint item = get_local_id(0);
  __global const float8* list = input + get_group_id(0) * boxes;
  __global float8* kept = output + get_group_id(0) * count;
  const uint words = CeilDiv(boxes, 32 * ITEMS);
#define INDEX_OF(word, bit) (((word) * 32 + (bit)) * ITEMS + item)
  for (uint word = 0; word < words; ++word) {
    uint bits = 0;
    for (uint bit = 0; bit < 32; ++bit) {
      if (INDEX_OF(word, bit) < boxes && list[INDEX_OF(word, bit)].s6 != 0)
        bits |= 1u << bit;
    }
    in_play[word * ITEMS + item] = bits;
  }

  // A box of no area hides none.
  float8 winner = 0;
  uint winner_index = UINT_MAX;
  float found = 0;
  for (uint place = 0; place < count; ++place) {
    ulong best = 0;
    for (uint word = 0; word < words; ++word) {
      uint bits = in_play[word * ITEMS + item];
      for (uint unseen = bits; unseen != 0;) {
        const uint bit = 31 - clz(unseen);
        const uint index = INDEX_OF(word, bit);
        const float8 box = list[index];
        unseen ^= 1u << bit;
        if (index == winner_index ||
            Hides(winner.lo, box.lo, as_float(max_overlap))) {
          bits ^= 1u << bit;
        } else {
          best = max(best, RankOf(box.s5, index));
        }
      }
      in_play[word * ITEMS + item] = bits;
    }
    item_ranks[item] = best;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < ITEMS / 16) {
      for (uint i = item; i < ITEMS; i += ITEMS / 16)
        best = max(best, item_ranks[i]);
      team_ranks[item] = best;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = 0; i < ITEMS / 16; ++i) best = max(best, team_ranks[i]);
    winner_index = ~(uint)best;
    winner = best == 0 ? (float8)(0) : list[winner_index];
    found += winner.s6;
    if (place % ITEMS == item) kept[place] = winner;
  }
  for (uint place = item; place < count; place += ITEMS)
    ((__global float*)(kept + place))[7] = found;
}
