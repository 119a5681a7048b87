// Convolution as an implicit GEMM on tensor cores, for any depth. A work group
// computes one tile, whose pixels (gemm_loads.cl or patch_loads.cl) and weights
// pass through a ring of buffers to an instruction (gemm_mma.cl or
// gemm_wgmma.cl).
//
// Every warp loads and multiplies in turn, unless there are LOADER_WARPS. Those
// keep the tensor cores busy where a compute unit has few work groups.

INLINE void ListWindows(Geometry geometry, local Window* windows) {
  UNROLL for (int first = 0; first < WINDOWS; first += GROUP_ITEMS) {
    const int i = first + get_local_id(0);
    if (i < WINDOWS) windows[i] = WindowOf(geometry, FirstPixel() + i);
  }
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
  const Geometry geometry = GEOMETRY;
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
  if (!POINTWISE) ListWindows(geometry, windows);
  if (!POINTWISE || LOADER_WARPS) barrier(CLK_LOCAL_MEM_FENCE);

  PixelLoader pixel_loader;
#define LOAD_STEP(buffer, step)                                     \
  if (step > 0)                                                     \
    LoadStepWeights(&weight_loader, weights, stages, buffer, step); \
  LoadPixels(&pixel_loader, geometry, input, padding, stages, buffer, step)

  int sums[BLOCKS][SUMS];
  Row rows[2 * BLOCKS];
#define START_ROWS()                                      \
  UNROLL for (int row = 0; row < 2 * BLOCKS; ++row) {     \
    rows[row] = RowOf(geometry, windows, RowInTile(row)); \
    LOAD_ADDENDS(&rows[row]);                             \
  }
  // A few steps are over before a pair's other operand could arrive.
  const bool early_rows = PAIRED && !LOADER_WARPS && STEPS <= AHEAD;
#if LOADER_WARPS
  if (loads) {
    StartPixelLoader(&pixel_loader, geometry, windows);
    ROLL for (uint step = 0; step < STEPS; ++step) {
      const uint buffer = step % BUFFERS;
      if (step >= BUFFERS)
        AwaitSignal(FreeSignal(signals, buffer), step / BUFFERS - 1);
      LOAD_STEP(buffer, step);
      SignalLoads(FullSignal(signals, buffer));
    }
    CommitCopies();
    AWAIT_COPIES(0);
    return;
  }
  StartSums(sums, tables);
  ROLL for (uint step = 0; step < STEPS; ++step) {
    const uint buffer = step % BUFFERS;
    AwaitSignal(FullSignal(signals, buffer), step / BUFFERS);
    RevealStage();
    StartMultiplying(sums, geometry, warp, stages, buffer, step);
    if (STEPS <= BUFFERS) continue;
    AwaitEarlierStages();
    if (step > 0) Signal(FreeSignal(signals, (step - 1) % BUFFERS));
  }
#else
  StartPixelLoader(&pixel_loader, geometry, windows);
  UNROLL for (int step = 0; step < AHEAD; ++step) {
    LOAD_STEP(step, step);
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
      LOAD_STEP(loading, step + AHEAD);
    }
    CommitCopies();
    if (STEPS > AHEAD) AwaitEarlierStages();
    if (++reading == BUFFERS) reading = 0;
    if (++loading == BUFFERS) loading = 0;
  }
#endif

  if (!early_rows) START_ROWS();
  AwaitSums(sums);
  StoreSums(sums, rows, output, staging, tables, lookups, OUTPUT_ARGUMENTS);
}
