// A 1x1 convolution and the depthwise one after it, as in an inverted residual
// block. The wide tensor between them exists only in registers.
//
// A warp takes 32 channels of four strips, each STRIP outputs wide and a band
// of rows high. Work item `lane` has quad lane / 4 of strip lane % 4. In each
// step, mma.sync gives it two more rows of each column, which it rounds and
// shifts into words of four vertical taps, the newest lowest. Those meet the
// depthwise weights on dp4a.
//
// INPUTS        The input's channels, a multiple of 8.
// INPUT_TYPE    Their type in PTX.
// MIDDLE_FLAGS  The flags of the first layer's OutputTerms.
// MIDDLE_TABLE  Whether a table follows that layer.

#define SLICES ((INPUTS + 31) / 32)
#define COLUMNS ((STRIP - 1) * STRIDE_X + TAPS_X)
#define STEP_OUTPUTS (2 / STRIDE_Y)
// The steps before a band's first output.
#define LEADING_STEPS ((TAPS_Y + STEP_OUTPUTS - 2) / 2)
// A fifth tap is in the word of the step before.
#define TAP_WORDS ((TAPS_Y + 3) / 4)

typedef struct {
  int image;
  // Of its first output.
  int y;
  int x;
  // Of its first input. The row is the older one of the current step.
  int row;
  int left;
  // A bit for each column that lies on the image.
  uint columns;
} Strip;

// What a work item keeps of one layer.
typedef struct {
  int4 bias;
  int4 scales;
  int4 shifts;
  OutputTerms terms;
  local const uchar* lookups;
} Stage;

typedef struct {
  int height;
  int width;
  uint padding;
  // By the slice of the depth, and the half of the quad.
  uint4 pointwise[SLICES][2];
  uint4 depthwise[TAP_WORDS][TAPS_X];
  Stage middle;
  Stage last;
  // The strip that it computes, and the one for which it loads a row.
  Strip own;
  Strip loaded;
  uint4 taps[COLUMNS];
} Worker;

INLINE Stage StageOf(global const int* restrict tables, int channel,
                     OutputTerms terms, local const uchar* lookups) {
  return (Stage){TableEntries(tables, BIAS_TABLE, channel),
                 TableEntries(tables, SCALE_TABLE, channel),
                 TableEntries(tables, SHIFT_TABLE, channel), terms, lookups};
}

// Of two channels, the newer byte and then the older.
INLINE uint RoundMiddle(const Worker* worker, const int sums[4], int2 scales,
                        int2 shifts, uint on_image) {
  uint bytes = Requantize((int4)(sums[1], sums[0], sums[3], sums[2]),
                          scales.xxyy, shifts.xxyy, worker->middle.terms);
  if (MIDDLE_TABLE) bytes = LookUp(bytes, worker->middle.lookups);
  return bitselect(worker->padding, bytes, on_image);
}

// Returns the column's next words.
INLINE uint4 Expand(const Worker* worker, const uint2 pixel[SLICES], uint4 old,
                    uint on_image) {
  const int4 bias = worker->middle.bias;
  int first[4] = {bias.x, bias.x, bias.y, bias.y};
  int second[4] = {bias.z, bias.z, bias.w, bias.w};
  UNROLL for (int i = 0; i < SLICES; ++i) {
    MULTIPLY_PIXELS(INPUT_TYPE, first, worker->pointwise[i][0], pixel[i]);
    MULTIPLY_PIXELS(INPUT_TYPE, second, worker->pointwise[i][1], pixel[i]);
  }
  const int4 scales = worker->middle.scales;
  const int4 shifts = worker->middle.shifts;
  const uint low = RoundMiddle(worker, first, scales.lo, shifts.lo, on_image);
  const uint high = RoundMiddle(worker, second, scales.hi, shifts.hi, on_image);
  return (uint4)(PickBytes(low, old.x, 0x5410), PickBytes(low, old.y, 0x5432),
                 PickBytes(high, old.z, 0x5410),
                 PickBytes(high, old.w, 0x5432));
}

// The words as they were one row earlier.
INLINE uint4 OneRowUp(uint4 words, uint4 old) {
  if (TAPS_Y < 4) return words >> 8;
  return (uint4)(PickBytes(words.x, old.x, 0x6321),
                 PickBytes(words.y, old.y, 0x6321),
                 PickBytes(words.z, old.z, 0x6321),
                 PickBytes(words.w, old.w, 0x6321));
}

// Takes two rows. If `outputs`, it stores `counts` pixels of the rows at `to`.
INLINE void Step(Worker* worker, global const uchar* restrict input,
                 bool outputs, global uint* restrict to, int row_words,
                 int2 counts) {
  const uint row = worker->loaded.row + Lane() / 4 % 2;
  const uint to_load = row < worker->height ? worker->loaded.columns : 0;
  global const uint2* from =
      (global const uint2*)input + Lane() % 4 +
      (int)(((worker->loaded.image * worker->height + row) * worker->width +
             worker->loaded.left) *
            (INPUTS / 8));
  uint2 pixels[COLUMNS][SLICES];
  UNROLL for (int c = 0; c < COLUMNS; ++c) {
    UNROLL for (int i = 0; i < SLICES; ++i) {
      // Bytes past the pixel meet zero weights.
      pixels[c][i] = 0;
      if (to_load >> c & 1) pixels[c][i] = from[c * (INPUTS / 8) + 4 * i];
    }
  }
  const uint rows = ((uint)worker->own.row < worker->height ? 0xFF00FF00 : 0) |
                    ((uint)worker->own.row + 1 < worker->height ? 0xFF00FF : 0);
  worker->own.row += 2;
  worker->loaded.row += 2;

  uint4 old[COLUMNS];
  UNROLL for (int c = 0; c < COLUMNS; ++c) {
    old[c] = worker->taps[c];
    worker->taps[c] = Expand(worker, pixels[c], old[c],
                             worker->own.columns >> c & 1 ? rows : 0);
    const int first = c + 1 - TAPS_X;
    if (!outputs || first < 0 || first % STRIDE_X != 0) continue;
    UNROLL for (int y = 0; y < STEP_OUTPUTS; ++y) {
      const bool newest = y == STEP_OUTPUTS - 1;
      int4 sums = worker->last.bias;
      UNROLL for (int x = 0; x < TAPS_X; ++x) {
        // The compiler shifts each column once.
        const uint4 words = worker->taps[first + x];
        const uint4 older = old[first + x];
        sums = Dot4(newest ? words : OneRowUp(words, older),
                    worker->depthwise[0][x], sums);
        if (TAP_WORDS > 1) {
          sums = Dot4(newest ? older : older >> 8,
                      worker->depthwise[TAP_WORDS - 1][x], sums);
        }
      }
      uint bytes = Requantize(sums, worker->last.scales, worker->last.shifts,
                              worker->last.terms);
      if (FIRST_TABLE) bytes = LookUp(bytes, worker->last.lookups);
      if (first / STRIDE_X < (y == 0 ? counts.x : counts.y))
        (to + y * row_words)[first / STRIDE_X * (CHANNELS / 4)] = bytes;
    }
  }
}

INLINE Strip StripOf(uint number, Divisor strips, Divisor bands, int band_rows,
                     int pad_top, int pad_left, int width) {
  uint band = Divide(&number, strips);
  const int image = Divide(&band, bands);
  const int y = band * band_rows;
  const int x = number * STRIP;
  const int newest_row =
      (y + STEP_OUTPUTS - 1) * STRIDE_Y - pad_top + TAPS_Y - 1;
  const int left = x * STRIDE_X - pad_left;
  const uint columns = ~0U << clamp(-left, 0, COLUMNS) &
                       ~(~0U << clamp(width - left, 0, COLUMNS));
  return (Strip){image, y,      x, newest_row - 1 - 2 * LEADING_STEPS,
                 left,  columns};
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void run(
    global const uchar* restrict input, global uint* restrict output,
    global const uint4* restrict pointwise,
    global const int* restrict middle_tables,
    global const uint4* restrict depthwise, global const int* restrict tables,
    int strip_count, int height, int width, int output_height, int output_width,
    int pad_top, int pad_left, int band_rows, DIVISOR_PARAMETERS(strips),
    DIVISOR_PARAMETERS(bands), int middle_zero_point, int middle_low,
    int middle_high, int padding, int zero_point, int low, int high) {
  local uint middle_words[128];
  local const uchar* middle_lookups = CopyLookups(
      MIDDLE_TABLE, middle_words, middle_tables + LOOKUPS_OFFSET / 4);
  LOAD_LOOKUPS(lookups, tables);
  if (MIDDLE_TABLE | FIRST_TABLE) barrier(CLK_LOCAL_MEM_FENCE);

  // Neighbouring warps share their pixels, in the level 1 cache.
  const uint warp = get_group_id(0) * (THREADS / 32) + UniformWarp();
  const uint tile = warp % (TABLE_PITCH / 32);
  const uint first_strip = warp / (TABLE_PITCH / 32) * 4;
  if (first_strip >= strip_count) return;
  const int channel = tile * 32 + Lane() / 4 * 4;

  Worker worker;
  worker.height = height;
  worker.width = width;
  worker.padding = padding;
  UNROLL for (int i = 0; i < 2 * SLICES; ++i) {
    worker.pointwise[i / 2][i % 2] =
        pointwise[(tile * 2 * SLICES + i) * 32 + Lane()];
  }
  UNROLL for (int i = 0; i < TAP_WORDS * TAPS_X; ++i) {
    worker.depthwise[i / TAPS_X][i % TAPS_X] =
        depthwise[(i * TABLE_PITCH + channel) / 4];
  }
  worker.middle = StageOf(
      middle_tables, channel,
      (OutputTerms){middle_zero_point, middle_low, middle_high, MIDDLE_FLAGS},
      middle_lookups);
  worker.last =
      StageOf(tables, channel,
              (OutputTerms){zero_point, low, high, OUTPUT_FLAGS}, lookups);
  // Spare strips repeat the last.
#define STRIP_OF(index)                                                 \
  StripOf(min(first_strip + index, strip_count - 1U),                   \
          (Divisor)DIVISOR(strips), (Divisor)DIVISOR(bands), band_rows, \
          pad_top, pad_left, width)
  worker.own = STRIP_OF(Lane() % 4);
  worker.loaded = STRIP_OF(Lane() / 8);
  UNROLL for (int c = 0; c < COLUMNS; ++c) worker.taps[c] = 0;

  ROLL for (int step = 0; step < LEADING_STEPS; ++step)
      Step(&worker, input, false, output, 0, 0);
  const int row_words = output_width * (CHANNELS / 4);
  const int count = channel < CHANNELS ? output_width - worker.own.x : 0;
  output += worker.own.image * output_height * row_words +
            (worker.own.x * CHANNELS + channel) / 4;
  ROLL for (int done = 0; done < band_rows; done += STEP_OUTPUTS) {
    const int y = worker.own.y + done;
    Step(&worker, input, true, output + y * row_words, row_words,
         (int2)(y < output_height ? count : 0,
                y + 1 < output_height ? count : 0));
  }
}
