// A network's first layers: a picture of up to four channels, as a client sent
// it, through a convolution and perhaps a max pool of stride 2.
//
// Each warp takes a strip of 16 columns of the convolution, for a band of rows.
// It first copies their input to a patch in local memory, a word to a pixel and
// with the padding. A work item has columns 2 * (lane / 4) and the next, so it
// holds most of a pool's window. Rounding is monotone, so the pool takes sums.
//
// INPUTS     The picture's channels.
// PLANAR     Whether they are NCHW.
// QUANTIZES  Whether they are floats, to be divided by their scales.
// POOL       The side of the pool's window, or 0.
// BAND       The output rows of a warp.

#define ROW_SLOTS ((TAPS_X + 3) / 4)
#define INSTRUCTIONS ((TAPS_Y * ROW_SLOTS + 1) / 2)
#define WEIGHT_BYTES ((INSTRUCTIONS + 1) / 2 * PANEL_BYTES)
// Of the output. With a window of 3, the last work items only lend a column.
#define STRIP (POOL == 0 ? 16 : POOL == 2 ? 8 : 7)
#define POOL_STRIDE (POOL ? 2 : 1)
#define CONV_ROWS (POOL ? 2 * BAND + POOL - 2 : BAND)
#define PATCH_ROWS ((CONV_ROWS - 1) * STRIDE_Y + TAPS_Y)
// A patch starts on a multiple of four pixels, up to three before its first.
#define PATCH_QUADS ((15 * STRIDE_X + 4 * ROW_SLOTS + 6) / 4)
#define PATCH_PITCH (4 * PATCH_QUADS)
#define PASSES ((PATCH_ROWS * PATCH_QUADS + 31) / 32)

#if QUANTIZES
typedef float Element;
typedef float4 Elements;
#define ELEMENTS_OF(a, b, c, d) (float4)(a, b, c, d)
#else
typedef uchar Element;
typedef uint Elements;
#define ELEMENTS_OF(a, b, c, d) as_uint((uchar4)(a, b, c, d))
#endif

typedef struct {
  global const Element* restrict elements;
  int height;
  int width;
  uint padding;
  // Per channel its scale, the reciprocal, and its zero point; then the range.
  global const int4* restrict quantization;
} Picture;

// A NaN stays one.
INLINE float Within(float value, float limit) {
  __asm__("min.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(limit));
  __asm__("max.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(-limit));
  return value;
}

INLINE uint BytesOf(Elements elements, const Picture* picture, int channel) {
#if QUANTIZES
  const int4 terms = picture->quantization[channel];
  const int4 range = picture->quantization[INPUTS];
  const float limit = as_float(terms.x) * 1024;
  const float4 reals =
      (float4)(Within(elements.x, limit), Within(elements.y, limit),
               Within(elements.z, limit), Within(elements.w, limit));
  const int4 codes =
      RoundToEven(QuotientBy(reals, FloatsOf(terms.x), FloatsOf(terms.y))) +
      terms.z;
  return PackBytes(min(max(codes, range.x), range.y), SIGNED_INPUT);
#else
  return elements;
#endif
}

// Four pixels, from the words that have their bytes as the picture does.
INLINE uint4 Interleave(const uint words[INPUTS]) {
  if (PLANAR) {
    const uint second = words[min(1, INPUTS - 1)];
    const uint third = words[min(2, INPUTS - 1)];
    const uint low = PickBytes(words[0], second, 0x5140);
    const uint high = PickBytes(words[0], second, 0x7362);
    const uint next_low = PickBytes(third, words[INPUTS - 1], 0x5140);
    const uint next_high = PickBytes(third, words[INPUTS - 1], 0x7362);
    return (uint4)(PickBytes(low, next_low, 0x5410),
                   PickBytes(low, next_low, 0x7632),
                   PickBytes(high, next_high, 0x5410),
                   PickBytes(high, next_high, 0x7632));
  }
#define PIXEL(i)                     \
  FunnelRight(words[i * INPUTS / 4], \
              words[min(i * INPUTS / 4 + 1, INPUTS - 1)], 8 * i * INPUTS)
  return (uint4)(PIXEL(0), PIXEL(1), PIXEL(2), PIXEL(3));
}

// Takes `count` passes from `first`. With `aligned`, the width is a multiple of
// four, so that four pixels lie on the picture or off it together.
INLINE void LoadPasses(local uint4* patch, const Picture* picture, int top,
                       int left, uint first, int count, bool aligned) {
  const uint step = PLANAR ? picture->height * picture->width : 4;
  Elements loaded[PASSES][INPUTS];
  uint4 masks[PASSES];
  UNROLL for (int i = 0; i < count; ++i) {
    const uint quad =
        min((first + i) * 32 + Lane(), PATCH_ROWS * PATCH_QUADS - 1U);
    const uint y = top + quad / PATCH_QUADS;
    const uint x = left + quad % PATCH_QUADS * 4;
    const uint width = y < picture->height ? picture->width : 0;
    masks[i] = as_uint4(x + (aligned ? 0 : (uint4)(0, 1, 2, 3)) < width);
    const uint start = (y * picture->width + x) * (PLANAR ? 1 : INPUTS);
    UNROLL for (int c = 0; c < INPUTS; ++c) {
#define ELEMENT(j)                                 \
  (x + (PLANAR ? j : (4 * c + j) / INPUTS) < width \
       ? picture->elements[start + c * step + j]   \
       : (Element)0)
      loaded[i][c] = 0;
      if (!aligned) {
        loaded[i][c] =
            ELEMENTS_OF(ELEMENT(0), ELEMENT(1), ELEMENT(2), ELEMENT(3));
      } else if (x < width) {
        loaded[i][c] =
            *(global const Elements*)(picture->elements + (start + c * step));
      }
    }
  }
  UNROLL for (int i = 0; i < count; ++i) {
    uint words[INPUTS];
    UNROLL for (int c = 0; c < INPUTS; ++c) words[c] =
        BytesOf(loaded[i][c], picture, c);
    if (first + i < PASSES) {
      patch[(first + i) * 32 + Lane()] =
          bitselect((uint4)picture->padding, Interleave(words), masks[i]);
    }
  }
}

INLINE void LoadPatch(local uint4* patch, const Picture* picture, int top,
                      int left) {
  // So many passes are on their way at once.
  enum {
    kTurns = QUANTIZES ? (PASSES + 3) / 4 : (PASSES + 13) / 14,
    kAtOnce = (PASSES + kTurns - 1) / kTurns,
  };
  if (picture->width % 4 == 0) {
    ROLL for (uint first = 0; first < PASSES; first += kAtOnce)
        LoadPasses(patch, picture, top, left, first, kAtOnce, true);
  } else {
    ROLL for (uint first = 0; first < PASSES; first += 2)
        LoadPasses(patch, picture, top, left, first, min(2, PASSES), false);
  }
}

// A work item's words of the patch: by the row, the slot and its column.
typedef uint Words[PATCH_ROWS][ROW_SLOTS][2];

// Loads the words that only `row` and later ones need, from the work item's
// first word of each window in the first row, and multiplies.
INLINE void Convolve(int sums[SUMS], Words words, local const uint* corners[2],
                     int row, ulong weights) {
  uint operands[2 * INSTRUCTIONS][2] = {{0}};
  UNROLL for (int slot = 0; slot < TAPS_Y * ROW_SLOTS; ++slot) {
    const int tap = slot / ROW_SLOTS;
    const int y = row * STRIDE_Y + tap;
    UNROLL for (int column = 0; column < 2; ++column) {
      uint* word = &words[y][slot % ROW_SLOTS][column];
      if (row == 0 || tap >= TAPS_Y - STRIDE_Y)
        *word = corners[column][y * PATCH_PITCH + slot % ROW_SLOTS * 4];
      operands[slot][column] = *word;
    }
  }
  // A register that is written after the fence would stall the multiplies.
  UNROLL for (int i = 0; i < 4 * INSTRUCTIONS;
              ++i) __asm__ volatile("" : "+r"(operands[i / 2][i % 2]));
  // An instruction could start from zero by itself. But where two such follow
  // in straight code, the assembler of CUDA 13.0 can drop the first.
  UNROLL for (int i = 0; i < SUMS; ++i) sums[i] = 0;
  PIN_SUMS(sums);
  OpenMultiplies();
  UNROLL for (int i = 0; i < INSTRUCTIONS; ++i) {
    MULTIPLY_WORDS(WGMMA, 1, sums, operands[2 * i][0], operands[2 * i][1],
                   operands[2 * i + 1][0], operands[2 * i + 1][1],
                   WeightsAt(weights, i));
  }
  CommitMultiplies();
  AWAIT_MULTIPLIES(0);
  PIN_SUMS(sums);
}

INLINE int FromNextColumns(int value) {
  int next;
  __asm__ volatile("shfl.sync.down.b32 %0, %1, 4, 31, -1;"
                   : "=r"(next)
                   : "r"(value));
  return next;
}

// The largest of a window's columns in a row of `sums`, which may be padding.
INLINE void PoolColumns(const int sums[SUMS], bool is_padding,
                        int4 largest[RUN / 4]) {
  UNROLL for (int i = 0; i < RUN / 4; ++i) {
    const int4 first = QuadOf(sums, 0, i);
    largest[i] = max(first, QuadOf(sums, 1, i));
    if (POOL == 2) continue;
    largest[i] = max(
        largest[i], (int4)(FromNextColumns(first.x), FromNextColumns(first.y),
                           FromNextColumns(first.z), FromNextColumns(first.w)));
  }
  UNROLL for (int i = 0; i < RUN / 4; ++i) {
    if (is_padding) largest[i] = INT_MIN;
  }
}

INLINE void StoreRun(global uchar* to, const int4 sums[RUN / 4],
                     local const int4* tables, OutputTerms terms,
                     local const uchar* lookups) {
  uint words[RUN / 4];
  UNROLL for (int i = 0; i < RUN / 4; ++i) {
    words[i] = Requantize(
        as_int4(as_uint4(sums[i]) + as_uint4(tables[BIAS_TABLE * RUN + 4 * i])),
        tables[SCALE_TABLE * RUN + 4 * i], tables[SHIFT_TABLE * RUN + 4 * i],
        terms);
    if (FIRST_TABLE) words[i] = LookUp(words[i], lookups);
  }
  const int spare = CHANNELS - Lane() % 4 * RUN;
#if RUN == 16 && CHANNELS % 16 == 0
  if (spare > 0)
    *(global uint4*)to = (uint4)(words[0], words[1], words[2], words[3]);
#else
  UNROLL for (int i = 0; i < RUN / 8; ++i) {
    if (spare > 8 * i)
      ((global uint2*)to)[i] = (uint2)(words[2 * i], words[2 * i + 1]);
  }
#endif
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void run(
    global const Element* restrict input, global uchar* restrict output,
    global const uchar* restrict packed_weights,
    global const int* restrict all_tables,
    global const int4* restrict quantization, int warps, int height, int width,
    int pad_top, int pad_left, int conv_height, int conv_width, int pool_top,
    int pool_left, int output_height, int output_width,
    DIVISOR_PARAMETERS(strips), DIVISOR_PARAMETERS(bands), int padding,
    int zero_point, int low, int high) {
  START_COPY(panels, packed_weights, WEIGHT_BYTES);
  LOAD_LOOKUPS(lookups, all_tables);
  local int4 tables[3 * RUN];
  CopyTables(tables, (global const int4*)all_tables, COLUMNS, COLUMNS);
  local uint4 patches[THREADS / 32][PASSES * 32];

  // Spare warps repeat the last, and store the same bytes again.
  const uint warp = UniformWarp();
  uint strip = min((uint)get_group_id(0) * (THREADS / 32) + warp, warps - 1U);
  uint band = Divide(&strip, (Divisor)DIVISOR(strips));
  const uint image = Divide(&band, (Divisor)DIVISOR(bands));
  const int top = band * BAND * POOL_STRIDE - pool_top;
  const int left = strip * STRIP * POOL_STRIDE - pool_left;
  const Picture picture = {input + image * height * width * INPUTS, height,
                           width, padding, quantization};
  const int first_x = left * STRIDE_X - pad_left;
  LoadPatch(patches[warp], &picture, top * STRIDE_Y - pad_top, first_x & ~3);
  AwaitCopies();

  const ulong weights = MatrixDescriptor(panels);
  const OutputTerms terms = {zero_point, low, high, OUTPUT_FLAGS};
  local const int4* own_tables = tables + Lane() % 4;
  local const uint* corners[2];
  UNROLL for (int i = 0; i < 2; ++i) {
    // In place of a pool's padding it takes the nearest column, which changes
    // no maximum.
    int column = Lane() / 4 * 2 + i;
    if (POOL) column = max(clamp(left + column, 0, conv_width - 1) - left, 0);
    corners[i] = (local const uint*)patches[warp] + (first_x & 3) + Lane() % 4 +
                 column * STRIDE_X;
  }
  int sums[SUMS];
  Words words;
#define CONVOLVE(row) Convolve(sums, words, corners, row, weights)
#define POOL_ROW(row, largest) \
  CONVOLVE(row);               \
  PoolColumns(sums, (uint)(top + row) >= conv_height, largest)
  const int x = strip * STRIP + Lane() / 4 * (2 / POOL_STRIDE);
  // The last row of a window, which with 3 is also the first of the next.
  int4 last[RUN / 4];
  if (POOL == 3) {
    POOL_ROW(0, last);
  }
  UNROLL for (int i = 0; i < BAND; ++i) {
    const int y = band * BAND + i;
    global uchar* to =
        output + (((image * output_height + y) * output_width + x) * CHANNELS +
                  Lane() % 4 * RUN);
    int4 run[RUN / 4];
    if (POOL == 0) {
      CONVOLVE(i);
      UNROLL for (int column = 0; column < 2; ++column) {
        UNROLL for (int j = 0; j < RUN / 4; ++j) run[j] =
            QuadOf(sums, column, j);
        if (y < output_height && x + column < output_width)
          StoreRun(to + column * CHANNELS, run, own_tables, terms, lookups);
      }
      continue;
    }
    POOL_ROW(2 * i + POOL - 2, run);
    UNROLL for (int j = 0; POOL == 3 && j < RUN / 4; ++j) run[j] =
        max(run[j], last[j]);
    POOL_ROW(2 * i + POOL - 1, last);
    UNROLL for (int j = 0; j < RUN / 4; ++j) run[j] = max(run[j], last[j]);
    if (y < output_height && x < output_width && Lane() / 4 < STRIP)
      StoreRun(to, run, own_tables, terms, lookups);
  }
}
