// Convolution on wgmma with only the weights in local memory. Pixels stream
// past them through registers (stream_loads.cl).
//
// The weights stay, and the work group goes on to more tiles. They are
// `pixel_step` apart, which is whole images. So a work item stays at one place
// in the image, and works out its padding and its constants once.
//
// READS_AHEAD   The steps of pixels that are on their way to registers.
// HOLDS_TABLES  Whether there are registers for an int8 output's constants.

#define MULTIPLY(adds)                                                     \
  MULTIPLY_WORDS(WGMMA, adds, sums, words[i][0], words[i][1], words[i][2], \
                 words[i][3], weights)

// An instruction takes 32 bytes of the depth: two words from each work item.
INLINE void StartMultiplying(int sums[SUMS], const Reader readers[2],
                             Geometry geometry, uint padding, uint stages,
                             int step) {
  uint words[SLOTS / 2][4];
  UNROLL for (int i = 0; i < SLOTS / 2; ++i) {
    if (step * TILE_DEPTH + 32 * i >= DEPTH) break;
    UNROLL for (int j = 0; j < 4; ++j) {
      words[i][j] = WordOf(&readers[j % 2], geometry, padding,
                           step * SLOTS + 2 * i + j / 2);
      // A register that is written after the fence would stall the multiplies.
      __asm__ volatile("" : "+r"(words[i][j]));
    }
  }
  OpenMultiplies();
  UNROLL for (int i = 0; i < SLOTS / 2; ++i) {
    if (step * TILE_DEPTH + 32 * i >= DEPTH) break;
    const ulong weights =
        MatrixDescriptor(stages) + (step * (STAGE_BYTES / 16) + 2 * i);
    if (BIT_OUTPUT && step == 0 && i == 0) {
      MULTIPLY(0);
    } else {
      MULTIPLY(1);
    }
  }
  CommitMultiplies();
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void run(
    TENSOR_PARAMETERS, global const uchar* restrict weights,
    global const int* restrict tables, int pixel_step, int input_step,
    GEOMETRY_PARAMETERS, int padding, OUTPUT_PARAMETERS) {
  local uint4 memory[(RING_BYTES + ALIGNMENT) / 16];
  const uint stages = ((uint)(size_t)memory + ALIGNMENT - 1) & -ALIGNMENT;
  LOAD_LOOKUPS(lookups, tables);
  const Geometry geometry = GEOMETRY;

  // The weights in the order of the pieces follow those of gemm.cl.
  weights += (TABLE_PITCH + 1) * WEIGHT_PITCH;
  WeightLoader loader;
  StartWeightLoader(&loader);
  UNROLL for (int step = 0; step < STEPS; ++step)
      LoadWeights(&loader, weights, StageAt(stages, step, 0), step);
  CommitCopies();

  Reader readers[2];
  Row rows[2];
  UNROLL for (int row = 0; row < 2; ++row) {
    const int pixel = FirstPixel() + RowInTile(row);
    Reader* reader = &readers[row];
    StartReader(reader, geometry, min(pixel, pixel_step - 1));
    UNROLL for (int step = 0; step < READS_AHEAD; ++step)
        Read(reader, geometry, input, reader->offset, step);
    rows[row].pixel = pixel < pixel_step ? pixel : pixels;
    rows[row].pixel_class = POINTWISE ? 0 : ClassOf(geometry, reader->corner);
    rows[row].wanted = rows[row].pixel < pixels;
    LOAD_ADDENDS(&rows[row]);
  }
#if BIT_OUTPUT
  uint pairs[2][GROUPS][PAIRS];
  UNROLL for (int row = 0; row < 2; ++row)
      LoadPairs(pairs[row], tables, rows[row]);
#endif
  AWAIT_COPIES(0);
  RevealStage();
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint done = 0;; done += pixel_step) {
    const bool more = FirstPixel() + done + pixel_step < (uint)pixels;
    // A row that has run out of pixels reads its last one again.
    uint next[2];
    UNROLL for (int row = 0; row < 2; ++row) {
      next[row] = readers[row].offset;
      if (rows[row].pixel + pixel_step < pixels) next[row] += input_step;
    }
    // The compiler cannot tell that this is 0. What depends on it is worked out
    // for every tile, and takes no registers in between.
    const int zero = done >> 31;
    global const int* tile_tables = tables + (HOLDS_TABLES ? 0 : 4 * zero);
    Row next_rows[2];
    UNROLL for (int row = 0; row < 2; ++row) {
      readers[row].mask += zero;
      rows[row].wanted = rows[row].pixel < pixels;
      next_rows[row] = rows[row];
      next_rows[row].pixel += pixel_step;
      next_rows[row].wanted = next_rows[row].pixel < pixels;
      LOAD_ADDENDS(&next_rows[row]);
    }
    int sums[BLOCKS][SUMS];
    if (!BIT_OUTPUT) StartSums(sums, tile_tables);
    UNROLL for (int step = 0; step < STEPS; ++step) {
      StartMultiplying(sums[0], readers, geometry, padding, stages, step);
      const int ahead = step + READS_AHEAD;
      UNROLL for (int row = 0; row < 2; ++row) {
        Read(&readers[row], geometry, input,
             ahead < STEPS ? readers[row].offset : next[row], ahead % STEPS);
      }
      if (step + 1 < STEPS) AwaitEarlierStages();
    }
    AwaitSums(sums);
#if BIT_OUTPUT
    StoreSigns(sums[0], pairs, rows, output);
#else
    StoreSums(sums, rows, output, /*staging=*/0, tile_tables, lookups,
              OUTPUT_ARGUMENTS);
#endif
    if (!more) return;
    UNROLL for (int row = 0; row < 2; ++row) {
      rows[row] = next_rows[row];
      readers[row].offset = next[row];
    }
  }
}
