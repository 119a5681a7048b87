// The end of one bottleneck block and the start of the next: a 1x1 convolution
// that widens, its sum with the shortcut, and the 1x1 convolution that narrows
// again. The sum is stored for the next shortcut, and goes on in registers.
//
// Each warpgroup takes tile after tile of 64 pixels, a panel of the wide tensor
// at a time. What a work item has of a panel's output is what it needs as the
// second layer's input. Where the weights of both do not fit local memory,
// OUTPUTS is 0, and a work group has only a SLICE of the wide tensor. A block's
// projection has no sum either.
//
// INPUTS, CHANNELS, OUTPUTS  Of the three tensors, each whole panels.
// WIDEN, NARROW              The layers' instructions.
// WIDE_FLAGS, OUTPUT_FLAGS   The flags of their OutputTerms.
// RING                       The bursts of the shortcut that are on their way.

#define INPUT_PANELS (INPUTS / 64)
#define PANELS (SLICE / 64)
#define OUTPUT_PANELS (OUTPUTS / 64)
#define SLICES (CHANNELS / SLICE)
// So many panels cross memory at once, as whole cache lines.
#define BURST 2
#define TILE_PIXELS 64
#define ROW_SLOTS (4 * BURST)

// In PTX, so that the load stays ahead of its use.
INLINE uint4 LoadRun(global const uchar* from) {
  uint x, y, z, w;
  __asm__ volatile("ld.global.v4.b32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                   : "l"(from));
  return (uint4)(x, y, z, w);
}

INLINE void MeetWarp(void) {
  __asm__ volatile("bar.warp.sync -1;" ::: "memory");
}

// In a warp's buffer. Odd rows swap their panels, which avoids bank conflicts.
INLINE uint SlotOf(uint row, uint slot) {
  return row * ROW_SLOTS + (slot ^ row % 2 * 4);
}

// Brings a tile of the input into the level 2 cache.
INLINE void Prefetch(global const uchar* input, uint first, uint pixels) {
  if (first >= pixels || get_local_id(0) % 128 != 0) return;
  __asm__ volatile(SM90A "cp.async.bulk.prefetch.L2.global [%0], %1;\n" ::"l"(
                       input + first * INPUTS),
                   "r"(min(pixels - first, (uint)TILE_PIXELS) * INPUTS));
}

// `rows` are the work item's runs of one panel's depth.
#define MULTIPLY_PANEL(instruction, sums, rows, weights, panel)         \
  MULTIPLY_WORDS(instruction, 1, sums, rows[0].x, rows[1].x, rows[0].y, \
                 rows[1].y, WeightsAt(weights, 2 * (panel)));           \
  MULTIPLY_WORDS(instruction, 1, sums, rows[0].z, rows[1].z, rows[0].w, \
                 rows[1].w, WeightsAt(weights, 2 * (panel) + 1))

// `tables` is at the work item's run, and each has `pitch` quads.
INLINE void StartSums(int sums[SUMS], local const int4* tables, int pitch) {
  UNROLL for (int i = 0; i < RUN / 4; ++i) {
    const int4 bias = tables[BIAS_TABLE * pitch + 4 * i];
    UNROLL for (int row = 0; row < 2; ++row) {
      int* first = sums + 8 * i + 2 * row;
      first[0] = bias.x;
      first[1] = bias.y;
      first[4] = bias.z;
      first[5] = bias.w;
    }
  }
  PIN_SUMS(sums);
}

INLINE uint4 RoundRun(const int sums[SUMS], int row, local const int4* tables,
                      int pitch, OutputTerms terms) {
#define ROUND_QUAD(i)                                                   \
  Requantize(QuadOf(sums, row, i), tables[SCALE_TABLE * pitch + 4 * i], \
             tables[SHIFT_TABLE * pitch + 4 * i], terms)
  return (uint4)(ROUND_QUAD(0), ROUND_QUAD(1), ROUND_QUAD(2), ROUND_QUAD(3));
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void run(
    global const uchar* restrict input,
#if PAIRED
    global const uchar* restrict shortcut,
#endif
    global uchar* restrict wide,
#if OUTPUTS
    global uchar* restrict output,
#endif
    global const uchar* restrict weights,
    global const int4* restrict wide_tables,
#if OUTPUTS
    global const int4* restrict output_tables, int zero_point, int low,
    int high,
#endif
    int pixels, int height, int width, DIVISOR_PARAMETERS(image_pixels),
    DIVISOR_PARAMETERS(output_width), int wide_zero_point, int wide_low,
    int wide_high
#if PAIRED
    ,
    PAIR_FIELDS(AS_PARAMETER)
#endif
) {
  const uint first_channel = get_group_id(0) % SLICES * SLICE;
  wide += first_channel;
  START_COPY(panels, weights + first_channel * INPUTS,
             SLICE * (INPUTS + OUTPUTS));
  local int4 tables[3 * (SLICE + OUTPUTS) / 4];
  CopyTables(tables, wide_tables + first_channel / 4, SLICE, CHANNELS);
  local const int4* own_tables = tables + Lane() % 4;
  const OutputTerms wide_terms = {wide_zero_point, wide_low, wide_high,
                                  WIDE_FLAGS};
  const ulong widening = MatrixDescriptor(panels);
#if OUTPUTS
  CopyTables(tables + 3 * SLICE / 4, output_tables, OUTPUTS, OUTPUTS);
  local const int4* own_output_tables = own_tables + 3 * SLICE / 4;
  const OutputTerms output_terms = {zero_point, low, high, OUTPUT_FLAGS};
  const ulong narrowing = MatrixDescriptor(panels + SLICE * INPUTS);
#endif

  const uint warp = UniformWarp();
  const uint teams = get_num_groups(0) / SLICES;
  const uint step = teams * (THREADS / 128) * TILE_PIXELS;
  uint first = (warp / 4 * teams + get_group_id(0) / SLICES) * TILE_PIXELS;
  // It goes from the last pixel to the first, and other kernels the other way.
  // Each then starts on what the one before has left in the level 2 cache.
  const uint last_tile = (pixels - 1U) / TILE_PIXELS * TILE_PIXELS;
#define PIXEL(tile, row) (last_tile - (tile) + warp % 4 * 16 + (row))
#define OWN_RUN (Lane() % 4 * RUN)
  // A warp's rows of the shortcut come through a ring, and their sums leave
  // from the same places.
  local uint4 rings[THREADS / 32][RING][16 * ROW_SLOTS];
  uint ahead_first = first;
  uint ahead_panel = 0;
#define FOR_SLOTS(buffer, tile, panel, move)                          \
  UNROLL for (int i = 0; i < 2 * BURST; ++i) {                        \
    const uint row = (i * 32 + Lane()) / ROW_SLOTS;                   \
    const uint slot = Lane() % ROW_SLOTS;                             \
    if (PIXEL(tile, row) < pixels)                                    \
      move(&rings[warp][buffer][SlotOf(row, slot)],                   \
           PIXEL(tile, row) * CHANNELS + ((panel) * 64 + slot * 16)); \
  }
#if PAIRED
  shortcut += first_channel;
  const PairTerms pair = {PAIR_FIELDS(AS_ARGUMENT), PAIR_FLAGS};
#define COPY_IN(place, offset) \
  COPY("cg", (uint)(size_t)(place), shortcut + (offset), 16)
#define COMBINE(own, other) Combine(own, other, pair)
#else
#define COPY_IN(place, offset) (void)0
#define COMBINE(own, other) own
#endif
#define COPY_OUT(place, offset) *(global uint4*)(wide + (offset)) = *(place)
#define COPY_SHORTCUTS(buffer)                         \
  FOR_SLOTS(buffer, ahead_first, ahead_panel, COPY_IN) \
  CommitCopies();                                      \
  ahead_panel += BURST;                                \
  if (ahead_panel == PANELS) {                         \
    ahead_panel = 0;                                   \
    ahead_first += step;                               \
  }
#define LOAD_INPUTS(tile)                                                 \
  UNROLL for (int row = 0; row < 2; ++row) {                              \
    uint pixel = min(PIXEL(tile, 8 * row + Lane() / 4), pixels - 1U);     \
    if (STRIDE_Y * STRIDE_X > 1) {                                        \
      const uint image = Divide(&pixel, (Divisor)DIVISOR(image_pixels));  \
      const uint y = Divide(&pixel, (Divisor)DIVISOR(output_width));      \
      pixel = (image * height + y * STRIDE_Y) * width + pixel * STRIDE_X; \
    }                                                                     \
    UNROLL for (int i = 0; i < INPUT_PANELS; ++i) inputs[i][row] =        \
        LoadRun(input + (pixel * INPUTS + OWN_RUN) + i * 64);             \
  }
  uint4 inputs[INPUT_PANELS][2];
  LOAD_INPUTS(first)
  UNROLL for (int first_buffer = 0; first_buffer < RING;
              ++first_buffer){COPY_SHORTCUTS(first_buffer)} uint buffer = 0;
  AwaitCopies();

  int sums[SUMS];
#define START_WIDENING(panel)                            \
  StartSums(sums, own_tables + 16 * (panel), SLICE / 4); \
  OpenMultiplies();                                      \
  UNROLL for (int i = 0; i < INPUT_PANELS; ++i) {        \
    MULTIPLY_PANEL(WIDEN, sums, inputs[i], widening,     \
                   (panel) * INPUT_PANELS + i);          \
  }
  START_WIDENING(0)
  CommitMultiplies();
  AWAIT_MULTIPLIES(0);
  PIN_SUMS(sums);

  ROLL for (; first < pixels; first += step) {
    if (STRIDE_Y * STRIDE_X == 1)
      Prefetch(input, last_tile - (first + step), pixels);
#if OUTPUTS
    int narrow[OUTPUT_PANELS][SUMS];
    UNROLL for (int i = 0; i < OUTPUT_PANELS; ++i)
        StartSums(narrow[i], own_output_tables + 16 * i, OUTPUTS / 4);
#endif
    ROLL for (uint panel = 0; panel < PANELS; ++panel) {
      const bool last = panel == PANELS - 1;
      const uint next_panel = last ? 0 : panel + 1;
      if (last) LOAD_INPUTS(first + step)
      if (panel % BURST == 0) {
        AWAIT_COPIES(RING - 1);
        MeetWarp();
      }
      // The second row is eight further on.
      local uint4* places = &rings[warp][buffer][SlotOf(
          Lane() / 4, panel % BURST * 4 + Lane() % 4)];
      const uint4 shortcuts[2] = {places[0], places[8 * ROW_SLOTS]};
      uint4 runs[2];
      UNROLL for (int row = 0; row < 2; ++row) {
        const uint4 own =
            RoundRun(sums, row, own_tables + 16 * panel, SLICE / 4, wide_terms);
        runs[row] = (uint4)(COMBINE(own.x, shortcuts[row].x),
                            COMBINE(own.y, shortcuts[row].y),
                            COMBINE(own.z, shortcuts[row].z),
                            COMBINE(own.w, shortcuts[row].w));
      }
      places[0] = runs[0];
      places[8 * ROW_SLOTS] = runs[1];
      START_WIDENING(next_panel)
#if OUTPUTS
      UNROLL for (int i = 0; i < OUTPUT_PANELS; ++i) {
        MULTIPLY_PANEL(NARROW, narrow[i], runs, narrowing, i * PANELS + panel);
      }
#endif
      CommitMultiplies();
      if (panel % BURST == BURST - 1) {
        MeetWarp();
        FOR_SLOTS(buffer, first, panel + 1 - BURST, COPY_OUT)
        COPY_SHORTCUTS(buffer)
        if (++buffer == RING) buffer = 0;
      }
      AWAIT_MULTIPLIES(0);
      PIN_SUMS(sums);
#if OUTPUTS
      UNROLL for (int i = 0; i < OUTPUT_PANELS; ++i) PIN_SUMS(narrow[i]);
#endif
    }
#if OUTPUTS
    UNROLL for (int i = 0; i < OUTPUT_PANELS; ++i) {
      uint4 runs[2];
      UNROLL for (int row = 0; row < 2; ++row) {
        runs[row] = RoundRun(narrow[i], row, own_output_tables + 16 * i,
                             OUTPUTS / 4, output_terms);
      }
      UNROLL for (int row = 0; row < 2; ++row) {
        const uint pixel = PIXEL(first, 8 * row + Lane() / 4);
        if (pixel < pixels)
          *(global uint4*)(output + (pixel * OUTPUTS + OWN_RUN) + i * 64) =
              runs[row];
      }
    }
#endif
  }
}
