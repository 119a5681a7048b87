// Suppression. A work group takes a list, and a work item every ITEMS-th box of
// it. In each round the items drop what the last winner hides, and put up the
// best of the rest.

// The larger, the better the box. Only a NaN would give 0.
static uint RankOf(float score) {
  const uint bits = as_uint(score) == SIGN_BIT ? 0 : as_uint(score);
  return (bits & SIGN_BIT) != 0 ? ~bits : bits | SIGN_BIT;
}

static float AreaOf(float2 sides) { return sides.x * sides.y; }

static bool Hides(float4 a, float4 b, float max_overlap) {
  const float a_area = AreaOf(a.hi - a.lo);
  const float b_area = AreaOf(b.hi - b.lo);
  const float both = AreaOf(fmax(fmin(a.hi, b.hi) - fmax(a.lo, b.lo), 0.f));
  // Most boxes do not meet, and NVIDIA's cards divide a zero slowly.
  return a_area > 0 && b_area > 0 && both > 0 &&
         both / (a_area + b_area - both) > max_overlap;
}

__kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void run(
    __global const float8* restrict input, __global float8* restrict output,
    uint boxes, uint count, int max_overlap) {
  // An item's word has a bit for each of 32 of its boxes that is still in play.
  __local uint in_play[MAX_BOXES / 32];
  // A round's best rank, and the first box that has it. Rounds alternate, so
  // that one pair can be cleared while the other is in use.
  __local uint best_ranks[2];
  __local uint best_indices[2];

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

  if (item == 0) best_ranks[0] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);

  // A box of no area hides none.
  float8 winner = 0;
  uint winner_index = UINT_MAX;
  float found = 0;
  for (uint place = 0; place < count; ++place) {
    uint rank = 0;
    uint own_best = UINT_MAX;
    for (uint word = 0; word < words; ++word) {
      uint bits = in_play[word * ITEMS + item];
      for (uint unseen = bits; unseen != 0;) {
        const uint bit = 31 - clz(unseen & -unseen);
        const uint index = INDEX_OF(word, bit);
        const float8 box = list[index];
        unseen ^= 1u << bit;
        if (index == winner_index ||
            Hides(winner.lo, box.lo, as_float(max_overlap))) {
          bits ^= 1u << bit;
        } else if (RankOf(box.s5) > rank) {
          rank = RankOf(box.s5);
          own_best = index;
        }
      }
      in_play[word * ITEMS + item] = bits;
    }
    const uint turn = place % 2;
    if (item == 0) best_indices[turn] = UINT_MAX;
    atomic_max(&best_ranks[turn], rank);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0) best_ranks[1 - turn] = 0;
    if (rank == best_ranks[turn]) atomic_min(&best_indices[turn], own_best);
    barrier(CLK_LOCAL_MEM_FENCE);
    winner_index = best_indices[turn];
    winner = winner_index == UINT_MAX ? (float8)(0) : list[winner_index];
    found += winner.s6;
    if (place % ITEMS == item) kept[place] = winner;
  }
  for (uint place = item; place < count; place += ITEMS)
    ((__global float*)(kept + place))[7] = found;
}
