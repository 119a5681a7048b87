// Loads each input of an int8 layer of stride 1 once, for all its taps.
//
// The images and their padding are laid out as one long line of positions, row
// after row. A tap is then a fixed distance from its output's position, and a
// tile's inputs are a patch of TILE_PIXELS + HALO positions. Wide images are
// cut into strips that fit the HALO. Positions that have no output are computed
// all the same.
//
// The patch follows the stages, as planes of TILE_DEPTH bytes. A step takes
// a row of taps of one plane.

#define WINDOWS (TILE_PIXELS + HALO)
#define PATCH_PASSES ((WINDOWS + PASS_ROWS - 1) / PASS_ROWS)
#define PLANES (PIXEL_BYTES / TILE_DEPTH)
#define PLANE_BYTES (WINDOWS * TILE_DEPTH)
#define PATCH_BYTES (PLANES * PLANE_BYTES)
#define NONE -1

// A position's input and output, either of which may be NONE.
typedef struct __attribute__((aligned(8))) {
  int offset;
  int output_pixel;
} Window;

INLINE Window WindowOf(Geometry geometry, uint position) {
  uint column = position;
  uint row = Divide(&column, geometry.pitch);
  uint strip = Divide(&row, geometry.rows);
  const uint image = Divide(&strip, geometry.strips);
  const uint x = strip * geometry.strip_width + column;
  const Corner corner = {image, row - geometry.pad_top, x - geometry.pad_left};
  const uint in_image = row * geometry.output_width.value + x;
  const bool has_input = image < geometry.images &&
                         (uint)corner.y < geometry.height &&
                         (uint)corner.x < geometry.width;
  const bool has_output =
      image < geometry.images && column < geometry.strip_width &&
      x < geometry.output_width.value && in_image < geometry.image_pixels.value;
  return (Window){
      has_input ? OffsetOf(geometry, corner) : NONE,
      has_output ? image * geometry.image_pixels.value + in_image : NONE};
}

INLINE Row RowOf(Geometry geometry, local const Window* windows, int in_tile) {
  const Window window = windows[in_tile];
  return (Row){window.output_pixel, window.output_pixel != NONE};
}

// From an output's position to that of a tap.
INLINE uint Reach(Geometry geometry, uint tap_y, uint tap_x) {
  return tap_y * DILATION_Y * geometry.pitch.value + tap_x * DILATION_X;
}

// What one work item loads: a slot of every PASS_ROWS-th position.
typedef struct {
  int offsets[PATCH_PASSES];
} PixelLoader;

INLINE void StartPixelLoader(PixelLoader* loader, Geometry geometry,
                             local const Window* windows) {
  UNROLL for (int pass = 0; pass < PATCH_PASSES; ++pass) {
    loader->offsets[pass] =
        windows[min(LoaderRow() + pass * PASS_ROWS, WINDOWS - 1U)].offset;
  }
}

INLINE void LoadPixels(const PixelLoader* loader, Geometry geometry,
                       global const uchar* restrict input, uint padding,
                       uint stages, uint buffer, uint step) {
  if (step % TAPS_Y != 0) return;
  const uint plane = step / TAPS_Y;
  const uint to = stages + RING_BYTES + plane * PLANE_BYTES +
                  SlotOffset(LoaderRow(), LoaderSlot());
  const uint end = TILE_PIXELS + Reach(geometry, TAPS_Y - 1, TAPS_X - 1);
  UNROLL for (int filling = 0; filling < 2; ++filling) {
    UNROLL for (int pass = 0; pass < PATCH_PASSES; ++pass) {
      const bool needed = (pass + 1) * PASS_ROWS <= TILE_PIXELS ||
                          LoaderRow() + pass * PASS_ROWS < end;
      const int offset = loader->offsets[pass];
      const uint slot = to + pass * PASS_ROWS * TILE_DEPTH;
      if (filling) {
        FillChunkIf(needed && offset == NONE, slot, padding);
      } else {
        CopyChunkIf(needed && offset != NONE, slot,
                    input + (offset + plane * TILE_DEPTH + LoaderSlot() * 16));
      }
    }
  }
}

// Which TILE_DEPTH bytes of the weights are the `part` of a step.
INLINE uint WeightSlice(uint step, int part) {
  return (step % TAPS_Y * TAPS_X + part) * PLANES + step / TAPS_Y;
}

// The local address of the pixels that meet them.
INLINE uint PixelRows(Geometry geometry, uint stages, uint buffer, uint step,
                      int part) {
  return stages + RING_BYTES + step / TAPS_Y * PLANE_BYTES +
         Reach(geometry, step % TAPS_Y, part) * TILE_DEPTH;
}
