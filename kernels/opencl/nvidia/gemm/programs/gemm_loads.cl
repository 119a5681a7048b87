// Fills a stage's pixels: im2col straight from the image into local memory,
// CHUNK bytes at a time without passing through registers.

#define WINDOWS TILE_PIXELS
#define PATCH_BYTES 0
// Whether one bit for each tap says if it lies on the image.
#define TAP_MASKS (CHUNK && TAPS_Y * TAPS_X <= 32)

// What the loads and the output need to know of an output pixel. One work item
// works it out for all that touch the pixel.
typedef struct __attribute__((aligned(16))) {
  uint offset;
  // With TAP_MASKS, the mask; otherwise the first tap's row.
  int mask_or_y;
  int x;
  int pixel_class;
} Window;

INLINE Window WindowOf(Geometry geometry, int pixel) {
  // Pixels past the end repeat the last, and are never stored.
  pixel = min(pixel, geometry.pixels - 1);
  if (POINTWISE) return (Window){InputOffset(pixel)};
  const Corner corner = CornerOf(geometry, pixel);
  uint mask = 0;
#if TAP_MASKS
  uint row = 0;
  UNROLL for (int x = 0; x < TAPS_X; ++x) {
    if ((uint)(corner.x + x * DILATION_X) < geometry.width) row |= 1U << x;
  }
  UNROLL for (int y = 0; y < TAPS_Y; ++y) {
    if ((uint)(corner.y + y * DILATION_Y) < geometry.height)
      mask |= row << y * TAPS_X;
  }
#endif
  return (Window){OffsetOf(geometry, corner), TAP_MASKS ? mask : corner.y,
                  corner.x, ClassOf(geometry, corner)};
}

INLINE Row RowOf(Geometry geometry, local const Window* windows, int in_tile) {
  const uint pixel = geometry.first_pixel + in_tile;
  // Only binary layers have classes, and those have no loaders.
  return (Row){pixel, pixel < geometry.pixels,
               POINTWISE || LOADER_WARPS ? 0 : windows[in_tile].pixel_class};
}

// What one work item loads: a slot of every PASS_ROWS-th row.
typedef struct {
  uint slot_offset;
  Window windows[PIXEL_PASSES];
} PixelLoader;

// A POINTWISE layer does without `windows`.
INLINE void StartPixelLoader(PixelLoader* loader, Geometry geometry,
                             local const Window* windows) {
  loader->slot_offset = SlotOffset(LoaderRow(), LoaderSlot());
  UNROLL for (int pass = 0; pass < PIXEL_PASSES; ++pass) {
    const int i = LoaderRow() + pass * PASS_ROWS;
    loader->windows[pass] =
        POINTWISE ? WindowOf(geometry, geometry.first_pixel + i) : windows[i];
  }
}

#if !CHUNK
INLINE void StoreSlot(uint to, uint4 words) {
  __asm__ volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(to),
                   "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w)
                   : "memory");
}

// The 16 bytes at `offset`, which is `in_row` bytes into a row of `row_bytes`.
INLINE uint4 GatherSlot(global const uchar* restrict input, int offset,
                        int in_row, int row_bytes, uint padding) {
  uint words[5];
  const bool meets_row = in_row > -16 && in_row < row_bytes;
  global const uint* from = (global const uint*)(input + (offset & ~3));
  UNROLL for (int i = 0; i < 5; ++i) {
    words[i] = 0;
    if (meets_row && offset >= -4 * i) words[i] = from[i];
  }
  UNROLL for (int i = 0; i < 4; ++i) words[i] =
      FunnelRight(words[i], words[i + 1], offset * 8);
  if (in_row < 0 || in_row + 16 > row_bytes) {
    UNROLL for (int i = 0; i < 4; ++i) {
      words[i] =
          bitselect(padding, words[i], BytesInRow(in_row + 4 * i, row_bytes));
    }
  }
  return (uint4)(words[0], words[1], words[2], words[3]);
}
#endif

// With `filling`, only the padding that copies leave out.
INLINE void LoadSlots(const PixelLoader* loader, Geometry geometry,
                      global const uchar* restrict input, uint padding, uint to,
                      uint step, bool filling) {
  UNROLL for (int byte = 0; byte < 16; byte += CHUNK ? CHUNK : 16) {
    const uint depth = step * TILE_DEPTH + LoaderSlot() * 16 + byte;
    if (DEPTH % TILE_DEPTH != 0 && depth >= DEPTH) break;
    const TapRun run = TapRunAt(geometry, depth);
    const uint in_run = depth - run.index * RUN_PITCH;
    UNROLL for (int pass = 0; pass < PIXEL_PASSES; ++pass) {
      const Window window = loader->windows[pass];
      const uint offset = window.offset + (run.offset + in_run);
      const uint slot = to + pass * PASS_ROWS * TILE_DEPTH + byte;
      const bool on_row =
          !PADDED || window.mask_or_y + run.down < geometry.height;
#if CHUNK
      const bool on_image =
          TAP_MASKS ? (window.mask_or_y & 1U << run.index) != 0
                    : on_row && window.x + run.right < geometry.width;
      if (filling) {
        FillChunkIf(!on_image, slot, padding);
      } else {
        CopyChunkIf(!PADDED || on_image, slot, input + offset);
      }
#else
      const int in_row =
          PADDED ? (window.x + run.right) * PIXEL_BYTES + in_run : 0;
      const int row_bytes = PADDED ? geometry.width * PIXEL_BYTES : 16;
      StoreSlot(slot, GatherSlot(input, offset, in_row, on_row ? row_bytes : 0,
                                 padding));
#endif
    }
  }
}

INLINE void LoadPixels(const PixelLoader* loader, Geometry geometry,
                       global const uchar* restrict input, uint padding,
                       uint stages, uint buffer, uint step) {
  const uint to = StageAt(stages, buffer, 0) + loader->slot_offset;
  LoadSlots(loader, geometry, input, padding, to, step, false);
  if (CHUNK && PADDED)
    LoadSlots(loader, geometry, input, padding, to, step, true);
}

// Which TILE_DEPTH bytes of the weights a step takes.
INLINE uint WeightSlice(uint step, int part) { return step; }

// The local address of the pixels that meet them.
INLINE uint PixelRows(Geometry geometry, uint stages, uint buffer, uint step,
                      int part) {
  return StageAt(stages, buffer, 0);
}
