// Convolution as an implicit GEMM on tensor cores, for any depth. A work group
// computes one tile, whose pixels (gemm_loads.cl or patch_loads.cl) and weights
// pass through a ring of buffers to an instruction (gemm_mma.cl or
// gemm_wgmma.cl).
//
// Every warp loads and multiplies in turn, unless there are LOADER_WARPS. Those
// keep the tensor cores busy where a compute unit has few work groups. Unless
// it has a patch, such a work group STAYS for tile after tile, and loads the
// next while it stores the last.

#define STAYS (LOADER_WARPS && !HALO)

// By the work group's last `items`.
INLINE void ListWindows(Geometry geometry, local Window* windows, int items) {
  UNROLL for (int first = 0; first < WINDOWS; first += items) {
    const int i = first + get_local_id(0) - (GROUP_ITEMS - items);
    if (i < WINDOWS) windows[i] = WindowOf(geometry, geometry.first_pixel + i);
  }
}

// Returns false if the work group has had its last.
INLINE bool GoToNextTile(Geometry* geometry) {
  geometry->first_pixel +=
      (uint)get_num_groups(0) / CHANNEL_TILES * TILE_PIXELS;
  return STAYS && geometry->first_pixel < geometry->pixels;
}

INLINE void MeetLoaders(void) {
  __asm__ volatile("bar.sync 1, %0;" ::"n"(LOADERS) : "memory");
}

INLINE void LoadStepWeights(const WeightLoader* loader,
                            global const uchar* restrict weights, uint stages,
                            uint buffer, uint step) {
  UNROLL for (int part = 0; part < STEP_TAPS; ++part) {
    LoadWeights(loader, weights, StageAt(stages, buffer, part),
                WeightSlice(step, part));
  }
}

INLINE void StartMultiplying(int sums[BLOCKS][SUMS], Geometry geometry,
                             uint warp, uint stages, uint buffer, uint step) {
  OpenMultiplies();
  UNROLL for (int part = 0; part < STEP_TAPS; ++part) {
    MultiplyRows(sums, warp, PixelRows(geometry, stages, buffer, step, part),
                 StageAt(stages, buffer, part) + STAGED_PIXELS * TILE_DEPTH);
  }
  CommitMultiplies();
}

kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void run(
    TENSOR_PARAMETERS, global const uchar* restrict weights,
    global const int* restrict tables, GEOMETRY_PARAMETERS, int padding,
    OUTPUT_PARAMETERS) {
  // Only a static array may be larger than 48 KB.
  local uint4 memory[(RING_BYTES + PATCH_BYTES + ALIGNMENT) / 16];
  const uint stages = ((uint)(size_t)memory + ALIGNMENT - 1) & -ALIGNMENT;
  local Window windows[POINTWISE ? 1 : WINDOWS];
  LOAD_LOOKUPS(lookups, tables);
  DECLARE_STAGING(staging);
  Geometry geometry = GEOMETRY;
  const uint warp = UniformWarp();
  const bool loads = !LOADER_WARPS || warp >= THREADS / 32;

  WeightLoader weight_loader;
  StartWeightLoader(&weight_loader);
  // These are on their way while the windows are worked out.
  if (loads) LoadStepWeights(&weight_loader, weights, stages, 0, 0);
#if LOADER_WARPS
  local ulong barriers[2 * BUFFERS];
  const uint signals = (uint)(size_t)barriers;
  StartSignals(signals);
#endif
  if (!POINTWISE) ListWindows(geometry, windows, GROUP_ITEMS);
  if (!POINTWISE || LOADER_WARPS) barrier(CLK_LOCAL_MEM_FENCE);

  PixelLoader pixel_loader;
#define LOAD_STEP(buffer, step, is_first)                           \
  if (!(is_first))                                                  \
    LoadStepWeights(&weight_loader, weights, stages, buffer, step); \
  LoadPixels(&pixel_loader, geometry, input, padding, stages, buffer, step)

  int sums[BLOCKS][SUMS];
  Row rows[2 * BLOCKS];
#define START_ROWS()                                      \
  UNROLL for (int row = 0; row < 2 * BLOCKS; ++row) {     \
    rows[row] = RowOf(geometry, windows, RowInTile(row)); \
    LOAD_ADDENDS(&rows[row]);                             \
  }
#if LOADER_WARPS
  // Steps are counted through all the tiles.
  uint done = 0;
  while (loads) {
    StartPixelLoader(&pixel_loader, geometry, windows);
    ROLL for (uint step = 0; step < STEPS; ++step, ++done) {
      const uint buffer = done % BUFFERS;
      if (done >= BUFFERS)
        AwaitSignal(FreeSignal(signals, buffer), done / BUFFERS - 1);
      LOAD_STEP(buffer, step, done == 0);
      SignalLoads(FullSignal(signals, buffer));
    }
    if (!GoToNextTile(&geometry)) {
      CommitCopies();
      AWAIT_COPIES(0);
      return;
    }
    if (POINTWISE) continue;
    MeetLoaders();
    ListWindows(geometry, windows, LOADERS);
    MeetLoaders();
  }
  do {
    // The compiler cannot tell that this adds 0, and so holds no table in
    // registers from tile to tile.
    global const int* tile_tables = tables + 4 * (done >> 31);
    StartSums(sums, tile_tables);
    ROLL for (uint step = 0; step < STEPS; ++step, ++done) {
      const uint buffer = done % BUFFERS;
      AwaitSignal(FullSignal(signals, buffer), done / BUFFERS);
      RevealStage();
      StartMultiplying(sums, geometry, warp, stages, buffer, step);
      AwaitEarlierStages();
      if (step > 0) Signal(FreeSignal(signals, (done - 1) % BUFFERS));
    }
    START_ROWS();
    AwaitSums(sums);
    Signal(FreeSignal(signals, (done - 1) % BUFFERS));
    StoreSums(sums, rows, output, staging, tile_tables, lookups,
              OUTPUT_ARGUMENTS);
  } while (GoToNextTile(&geometry));
#else
  // A few steps are over before a pair's other operand could arrive.
  const bool early_rows = PAIRED && STEPS <= AHEAD;
  StartPixelLoader(&pixel_loader, geometry, windows);
  UNROLL for (int step = 0; step < AHEAD; ++step) {
    LOAD_STEP(step, step, step == 0);
    CommitCopies();
  }
  if (early_rows) START_ROWS();
  StartSums(sums, tables);
  uint reading = 0;
  uint loading = AHEAD % BUFFERS;
  ROLL for (uint step = 0; step < STEPS; ++step) {
    AWAIT_COPIES(AHEAD - 1);
    RevealStage();
    barrier(CLK_LOCAL_MEM_FENCE);
    StartMultiplying(sums, geometry, warp, stages, reading, step);
    if (STEPS > AHEAD && step + AHEAD < STEPS) {
      LOAD_STEP(loading, step + AHEAD, false);
    }
    CommitCopies();
    if (STEPS > AHEAD) AwaitEarlierStages();
    if (++reading == BUFFERS) reading = 0;
    if (++loading == BUFFERS) loading = 0;
  }
  if (!early_rows) START_ROWS();
  AwaitSums(sums);
  StoreSums(sums, rows, output, staging, tables, lookups, OUTPUT_ARGUMENTS);
#endif
}
