// A STAGED_OUTPUT has 8-bit pixels that are not whole words. Work items would
// store them a byte at a time, and each such store costs the level 2 cache as
// much as 32 bytes. So a warp gathers its rows in local memory, and stores them
// as aligned words.

#if STAGED_OUTPUT
// It spreads four rows over all the banks.
#define STAGING_PITCH (TILE_CHANNELS | 32)
#define DECLARE_STAGING(name)                                    \
  local uint2 name##_words[TILE_PIXELS * STAGING_PITCH / 8 + 1]; \
  local uchar* name = (local uchar*)name##_words
// Where StoreRun writes.
#define DESTINATION local uchar*
#define DESTINATION_OF(output, staging, row) StagedRow(staging, row)

// Where channel 0 of one of the work item's rows would lie.
INLINE local uchar* StagedRow(local uchar* staging, int row) {
  return staging + (RowInTile(row) * STAGING_PITCH - FirstChannel());
}

INLINE void MeetWarp(void) {
  __asm__ volatile("bar.warp.sync -1;" ::: "memory");
}

// Each four work items bring a row, and the warp stores all eight.
INLINE void StoreStagedRows(local const uchar* own, Row row,
                            global uchar* restrict output) {
  enum { kWords = WARP_CHANNELS / 4 };
  const uint unwanted = ~0U;
  const int first = FirstChannel() + WarpChannel((uint)get_local_id(0) / 32);
  const int count = min(WARP_CHANNELS, CHANNELS - first);
  const uint own_start = row.wanted ? row.pixel * CHANNELS + first : unwanted;
  own += first;
  local const uint* rows =
      (local const uint*)(own - Lane() / 4 * STAGING_PITCH);
  UNROLL for (uint item = 0; item < 8 * kWords; item += 32) {
    const uint in_rows = (item + Lane()) / kWords;
    const int word = (item + Lane()) % kWords;
    const uint start = FromLane(own_start, 4 * in_rows);
    const int head = -start % 4;
    local const uint* from = rows + (in_rows * (STAGING_PITCH / 4) + word);
    const uint bytes = FunnelRight(from[0], from[1], 8 * head);
    if (start != unwanted && head + 4 * word + 4 <= count)
      *(global uint*)(output + (start + head + 4 * word)) = bytes;
  }
  // The bytes before a row's first whole word, and after its last.
  const int head = -own_start % 4;
  const int before = Lane() % 4;
  const int after = head + max(count - head, 0) / 4 * 4 + before;
  if (row.wanted && before < min(head, count))
    output[own_start + before] = own[before];
  if (row.wanted && after < count) output[own_start + after] = own[after];
}
#else
#define DECLARE_STAGING(name) local uchar* name = 0
#define DESTINATION global uchar* restrict
#define DESTINATION_OF(output, staging, row) output
#endif
