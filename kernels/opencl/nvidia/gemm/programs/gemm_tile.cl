// The shape of an implicit GEMM's tile, and its place in local memory.
//
// A work group computes TILE_PIXELS x TILE_CHANNELS sums, TILE_DEPTH bytes of
// the depth at a time, through a ring of STAGES buffers. A stage is the pixels'
// rows, then the weights' rows, each cut into slots of 16 bytes. Slots are
// swizzled as wgmma expects, which also frees ldmatrix of bank conflicts. A
// tile that STREAMS its pixels, or has a HALO, has only weights in its stages.
// A buffer holds the STEP_TAPS stages of one step.
//
// THREADS work items multiply. They also load, unless LOADER_WARPS follow them.
//
// With INPUT_SUMS, 16 more rows of weights count each pixel's inputs.

#define SUM_ROWS (INPUT_SUMS ? 16 : 0)
#define WEIGHT_ROWS (TILE_CHANNELS + SUM_ROWS)
#define STAGED_PIXELS (STREAMS || HALO ? 0 : TILE_PIXELS)
#define STAGE_BYTES ((STAGED_PIXELS + WEIGHT_ROWS) * TILE_DEPTH)
// The swizzle repeats every eight rows, counted from address 0.
#define ALIGNMENT (8 * TILE_DEPTH)
#define CHANNEL_TILES ((TABLE_PITCH + TILE_CHANNELS - 1) / TILE_CHANNELS)
#define SLOTS (TILE_DEPTH / 16)
#define LOADERS (LOADER_WARPS ? 32 * LOADER_WARPS : THREADS)
#define GROUP_ITEMS (THREADS + 32 * LOADER_WARPS)
// The work group loads this many rows at once, a slot to each loader.
#define PASS_ROWS (LOADERS / SLOTS)
#define PIXEL_PASSES (TILE_PIXELS / PASS_ROWS)
#define WEIGHT_PASSES ((WEIGHT_ROWS + PASS_ROWS - 1) / PASS_ROWS)
#define STEP_TAPS (HALO ? TAPS_X : 1)
#define STEPS ((DEPTH + TILE_DEPTH - 1) / TILE_DEPTH / STEP_TAPS)
#define BUFFERS (STEPS < STAGES ? STEPS : STAGES)
#define RING_BYTES (BUFFERS * STEP_TAPS * STAGE_BYTES)
// The steps being loaded. If the whole depth fits, it is all asked for at
// once.
#define AHEAD (STEPS <= STAGES ? STEPS : STAGES - STAGES_IN_USE)

// A warp holds BLOCKS blocks of 16 pixels by WARP_CHANNELS. In a block, a work
// item has rows lane / 4 and lane / 4 + 8, and two columns of every eight:
//
//   sums[block][4 * eighth + 2 * lower_row + odd_column]
//
// The host orders each ORDER_CHANNELS rows of weights so that a work item's
// columns are a run of adjacent channels, which it can store at once. A narrow
// tile takes half of those rows, and so half of each run.
#define WARPS_ALONG_PIXELS (THREADS / 32 / WARPS_ALONG_CHANNELS)
#define BLOCKS (TILE_PIXELS / WARPS_ALONG_PIXELS / 16)
#define WARP_CHANNELS (TILE_CHANNELS / WARPS_ALONG_CHANNELS)
#define SUMS ((WARP_CHANNELS + SUM_ROWS) / 2)
#define GROUP_CHANNELS \
  (TILE_CHANNELS < ORDER_CHANNELS ? TILE_CHANNELS : ORDER_CHANNELS)
#define RUN (GROUP_CHANNELS / 4)
#define GROUPS (WARP_CHANNELS / GROUP_CHANNELS)

typedef struct {
  uint first_pixel;  // Of the tile at hand.
  int pixels;        // Of the whole batch's output.
  int height;
  int width;
  int pad_top;
  int pad_left;
  Divisor image_pixels;
  Divisor output_width;
  // Of patch_loads.cl's line: its images, the outputs in a row of a strip, the
  // positions in a row, the rows in a strip and the strips in an image.
  int images;
  int strip_width;
  Divisor pitch;
  Divisor rows;
  Divisor strips;
} Geometry;

#if HALO
#define LINE_PARAMETERS                                     \
  , int images, int strip_width, DIVISOR_PARAMETERS(pitch), \
      DIVISOR_PARAMETERS(line_rows), DIVISOR_PARAMETERS(strips)
#define LINE \
  images, strip_width, DIVISOR(pitch), DIVISOR(line_rows), DIVISOR(strips)
#else
#define LINE_PARAMETERS
#define LINE
#endif

#define GEOMETRY_PARAMETERS                                     \
  int pixels, int height, int width, int pad_top, int pad_left, \
      DIVISOR_PARAMETERS(image_pixels),                         \
      DIVISOR_PARAMETERS(output_width) LINE_PARAMETERS
#define GEOMETRY          \
  {FirstPixel(),          \
   pixels,                \
   height,                \
   width,                 \
   pad_top,               \
   pad_left,              \
   DIVISOR(image_pixels), \
   DIVISOR(output_width), \
   LINE}

// Neighbouring work groups share their pixels, in the level 2 cache.
INLINE int FirstPixel(void) {
  return (uint)get_group_id(0) / CHANNEL_TILES * TILE_PIXELS;
}

INLINE int FirstChannel(void) {
  return (uint)get_group_id(0) % CHANNEL_TILES * TILE_CHANNELS;
}

// A grouped layer is cut into slices of whole groups. The tiles of a slice's
// SLICE_CHANNELS outputs read only its SLICE_BYTES of a pixel. The last slice
// moves back to end with the pixel.
INLINE uint SliceOffset(void) {
  if (SLICE_BYTES == PIXEL_BYTES) return 0;
  return min((uint)FirstChannel() / SLICE_CHANNELS * SLICE_BYTES,
             (uint)(PIXEL_BYTES - SLICE_BYTES));
}

INLINE uint InputOffset(uint pixel) {
  return pixel * PIXEL_BYTES + SliceOffset();
}

// Where an output pixel's first tap lies.
typedef struct {
  uint image;
  int y;
  int x;
} Corner;

INLINE Corner CornerOf(Geometry geometry, uint pixel) {
  const uint image = Divide(&pixel, geometry.image_pixels);
  const int y = Divide(&pixel, geometry.output_width);
  return (Corner){image, y * STRIDE_Y - geometry.pad_top,
                  (int)pixel * STRIDE_X - geometry.pad_left};
}

// In the input. It wraps where the corner lies in the padding.
INLINE uint OffsetOf(Geometry geometry, Corner corner) {
  const uint row = corner.image * geometry.height + corner.y;
  return InputOffset(row * geometry.width + corner.x);
}

// A pixel's depth is its taps' runs of RUN_PITCH bytes. Usually a run is one
// input pixel. Where a pixel is not whole words (CHUNK is 0), a run is a row of
// RUN_TAPS adjacent taps, padded to whole slots and realigned in registers.
// Bytes past a run or past the depth are arbitrary, and meet zero weights.
typedef struct {
  uint index;
  // From the corner.
  uint down;
  uint right;
  uint offset;
} TapRun;

INLINE TapRun TapRunAt(Geometry geometry, uint depth) {
  const uint index = DEPTH == RUN_PITCH ? 0 : depth / RUN_PITCH;
  const uint down = index / (TAPS_X / RUN_TAPS) * DILATION_Y;
  const uint right = index % (TAPS_X / RUN_TAPS) * DILATION_X;
  return (TapRun){index, down, right,
                  (down * geometry.width + right) * PIXEL_BYTES};
}

INLINE uint SlotOffset(uint row, uint slot) {
  return row * TILE_DEPTH + (slot ^ row / (8 / SLOTS) % SLOTS) * 16;
}

INLINE uint StageAt(uint stages, uint buffer, int part) {
  return stages + (buffer * STEP_TAPS + part) * STAGE_BYTES;
}

// The first row of a warp's `block`. Four warps make up one wgmma.
INLINE int BlockRow(int warp, int block) {
  return (block * WARPS_ALONG_PIXELS + warp % WARPS_ALONG_PIXELS) * 16;
}

INLINE int WarpChannel(int warp) {
  if (WARPS_ALONG_CHANNELS == 1) return 0;
  return warp / WARPS_ALONG_PIXELS * WARP_CHANNELS;
}

// Of the work item's rows, which are two to a block.
INLINE int RowInTile(int row) {
  const uint item = get_local_id(0);
  return BlockRow(item / 32, row / 2) + row % 2 * 8 + item % 32 / 4;
}

// Where the work item's run in `group` starts.
INLINE int RunChannel(int group) {
  const uint item = get_local_id(0);
  const uint first =
      FirstChannel() + WarpChannel(item / 32) + group * GROUP_CHANNELS;
  if (GROUP_CHANNELS == ORDER_CHANNELS) return first + item % 4 * RUN;
  return first / 64 * 64 + first % 64 / 4 + item % 4 * 16;
}

// The last tile of channels may have groups to spare.
INLINE bool HasGroup(int group) {
  return TABLE_PITCH % TILE_CHANNELS == 0 || RunChannel(group) < TABLE_PITCH;
}

// An output pixel of a work item.
typedef struct {
  uint pixel;
  // False where the tile has no output.
  bool wanted;
  int pixel_class;
  // The other operand of a joined pair.
  uint addends[GROUPS][4];
  // The whole tensor of signs, if the kernel KEEPS_SIGNS.
  global uchar* signs;
} Row;

// The index in a block's sums of channel `i` of the work item's run in `group`.
INLINE int SumIndex(int group, int lower_row, int i) {
  return (group * RUN + i) / 2 * 4 + 2 * lower_row + i % 2;
}

INLINE int InputSumIndex(int lower_row) {
  return INPUT_SUMS ? WARP_CHANNELS / 2 + 2 * lower_row : 0;
}
