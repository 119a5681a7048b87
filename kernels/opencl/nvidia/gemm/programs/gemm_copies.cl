// Copies of pixels to local memory, and the loader of a stage's weights.

#if CHUNK
INLINE void CopyChunkIf(bool wanted, uint to, global const uchar* from) {
  __asm__ volatile(
      "{ .reg .pred p; setp.ne.u32 p, %2, 0; @p cp.async." INPUT_CACHE
      ".shared.global [%0], [%1], %3; }" ::"r"(to),
      "l"(from), "r"((uint)wanted), "n"(CHUNK)
      : "memory");
}

// These go last: the compiler adds waits to each copy that follows a store.
INLINE void FillChunkIf(bool wanted, uint to, uint word) {
  __asm__ volatile(
      "{ .reg .pred p; setp.ne.u32 p, %1, 0; @p st.shared"
#if CHUNK == 16
      ".v4.b32 [%0], {%2, %2, %2, %2}; }"
#elif CHUNK == 8
      ".v2.b32 [%0], {%2, %2}; }"
#else
      ".b32 [%0], %2; }"
#endif
      ::"r"(to),
      "r"((uint)wanted), "r"(word)
      : "memory");
}
#endif

// A work item loads this slot of this row, and of every PASS_ROWS-th after it.
INLINE uint LoaderSlot(void) { return (uint)get_local_id(0) % SLOTS; }
INLINE uint LoaderRow(void) { return (uint)get_local_id(0) % LOADERS / SLOTS; }

typedef struct {
  uint slot_offset;
  uint offsets[WEIGHT_PASSES];
} WeightLoader;

INLINE void StartWeightLoader(WeightLoader* loader) {
  loader->slot_offset = SlotOffset(LoaderRow(), LoaderSlot());
  UNROLL for (int pass = 0; pass < WEIGHT_PASSES; ++pass) {
    // The row that counts inputs follows the channels' rows.
    const uint tile_row = LoaderRow() + pass * PASS_ROWS;
    uint weight_row = FirstChannel() + tile_row;
    if (TABLE_PITCH % TILE_CHANNELS != 0)
      weight_row = min(weight_row, (uint)TABLE_PITCH);
    if (INPUT_SUMS && tile_row >= TILE_CHANNELS) weight_row = TABLE_PITCH;
    loader->offsets[pass] = weight_row * WEIGHT_PITCH + LoaderSlot() * 16;
  }
}

// `stage` is a local address, and `slice` counts TILE_DEPTH bytes.
INLINE void LoadWeights(const WeightLoader* loader,
                        global const uchar* restrict weights, uint stage,
                        uint slice) {
  const uint to = stage + loader->slot_offset;
  UNROLL for (int pass = 0; pass < WEIGHT_PASSES; ++pass) {
    if ((pass + 1) * PASS_ROWS > WEIGHT_ROWS &&
        LoaderRow() + pass * PASS_ROWS >= WEIGHT_ROWS)
      break;
    COPY(WEIGHT_CACHE, to + (STAGED_PIXELS + pass * PASS_ROWS) * TILE_DEPTH,
         weights + (loader->offsets[pass] + slice * TILE_DEPTH), 16);
  }
}
