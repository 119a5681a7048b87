// What the blocks on wgmma share. Their weights stay in local memory, as
// wgmma.h's PackPanels has them, and their pixels come from registers.
//
// COLUMNS  The channels of a panel. A work item has a run of a quarter of them,
//          for rows lane / 4 and lane / 4 + 8 of its warp's 16.

#define PANEL_BYTES (COLUMNS * TILE_DEPTH)
#define RUN (COLUMNS / 4)
#define SUMS (COLUMNS / 2)

// Declares `name`, the local address of a copy of `bytes` at `from`. It is
// there after AwaitCopies. Swizzled rows repeat every 512 bytes.
#define START_COPY(name, from, bytes)                                      \
  local uint4 name##_memory[((bytes) + 512) / 16];                         \
  const uint name = ((uint)(size_t)name##_memory + 511) & -512;            \
  ROLL for (uint i = get_local_id(0) * 16; i < (bytes); i += THREADS * 16) \
      COPY("cg", name + i, (global const uchar*)(from) + i, 16)

INLINE void AwaitCopies(void) {
  CommitCopies();
  AWAIT_COPIES(0);
  RevealStage();
  barrier(CLK_LOCAL_MEM_FENCE);
}

// Of half a panel's depth, which one instruction takes.
INLINE ulong WeightsAt(ulong first, uint half_panel) {
  return first + (half_panel / 2 * (PANEL_BYTES / 16) + half_panel % 2 * 2);
}

// Copies `count` entries of three tables that have `pitch`. The quads that a
// warp reads at once become neighbours, and so lie in different banks: work
// item i has its quad j of a panel at 4 * j + i.
INLINE void CopyTables(local int4* to, global const int4* from, uint count,
                       uint pitch) {
  ROLL for (uint i = get_local_id(0); i < 3 * count / 4; i += THREADS) {
    const uint in_panel = i % RUN;
    to[i - in_panel + in_panel % (RUN / 4) * 4 + in_panel / (RUN / 4)] =
        from[i / (count / 4) * (pitch / 4) + i % (count / 4)];
  }
}

// Of quad `index` of the work item's run.
INLINE int4 QuadOf(const int sums[SUMS], int lower_row, int index) {
  const int* first = sums + 8 * index + 2 * lower_row;
  return (int4)(first[0], first[1], first[4], first[5]);
}
