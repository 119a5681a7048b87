// Depthwise int8 convolution on dp4a. A work item takes four channels of a
// strip of STRIP pixels, for a few rows. It transposes four input rows at a
// time, so that a word holds four vertical taps of one channel, and adds each
// column to every output of the strip that it belongs to.
//
// The weights are [group of four rows][x][channel] words. With INPUT_SUMS they
// have a zero point, whose share is a multiple of the sum of the inputs.

#define ROW_GROUPS ((TAPS_Y + 3) / 4)
#define COLUMNS ((STRIP - 1) * STRIDE_X + (TAPS_X - 1) * DILATION_X + 1)

// Bytes past the first `count` rows are arbitrary, and meet zero weights.
INLINE uint4 Transpose(const uint rows[4], int count) {
  const uint low = PickBytes(rows[0], rows[1], 0x5140);
  const uint high = PickBytes(rows[0], rows[1], 0x7362);
  if (count < 4) {
    return (uint4)(PickBytes(low, rows[2], 0x4410),
                   PickBytes(low, rows[2], 0x5532),
                   PickBytes(high, rows[2], 0x6610),
                   PickBytes(high, rows[2], 0x7732));
  }
  const uint next_low = PickBytes(rows[2], rows[3], 0x5140);
  const uint next_high = PickBytes(rows[2], rows[3], 0x7362);
  return (uint4)(PickBytes(low, next_low, 0x5410),
                 PickBytes(low, next_low, 0x7632),
                 PickBytes(high, next_high, 0x5410),
                 PickBytes(high, next_high, 0x7632));
}

kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void run(
    global const uint* restrict input, global uint* restrict output,
    global const uint4* restrict packed_weights,
    global const int* restrict tables, int items, int height, int width,
    int output_height, int output_width, int pad_top, int pad_left,
    int band_rows, int strips, int strips_multiplier, int strips_shift,
    int bands, int bands_multiplier, int bands_shift, int padding,
    int zero_point, int low, int high) {
  LOAD_LOOKUPS(lookups, tables);
  if (FIRST_TABLE) barrier(CLK_LOCAL_MEM_FENCE);
  const uint item = get_global_id(0);
  if (item >= items) return;
  const int word = item % WORDS;
  uint strip = item / WORDS;
  uint band =
      Divide(&strip, (Divisor){strips, strips_multiplier, strips_shift});
  const int image =
      Divide(&band, (Divisor){bands, bands_multiplier, bands_shift});

  uint4 weights[ROW_GROUPS][TAPS_X];
  UNROLL for (int i = 0; i < ROW_GROUPS * TAPS_X; ++i) {
    weights[i / TAPS_X][i % TAPS_X] = packed_weights[i * WORDS + word];
  }
  const int4 bias = TableEntries(tables, BIAS_TABLE, 4 * word);
  const int4 scales = TableEntries(tables, SCALE_TABLE, 4 * word);
  const int4 shifts = TableEntries(tables, SHIFT_TABLE, 4 * word);
  const int4 factors = TableEntries(tables, FACTOR_TABLE, 4 * word);

  const int first_x = strip * STRIP;
  const int left = first_x * STRIDE_X - pad_left;
  const int end_y = min((int)(band + 1) * band_rows, output_height);
  for (int y = band * band_rows; y < end_y; ++y) {
    int4 sums[STRIP];
    int4 input_sums[STRIP];
    UNROLL for (int i = 0; i < STRIP; ++i) {
      sums[i] = bias;
      input_sums[i] = 0;
    }
    UNROLL for (int group = 0; group < ROW_GROUPS; ++group) {
      const int count = TAPS_Y - 4 * group < 4 ? TAPS_Y - 4 * group : 4;
      uint words[COLUMNS][4];
      UNROLL for (int tap = 0; tap < 4; ++tap) {
        const uint row =
            y * STRIDE_Y - pad_top + (4 * group + tap) * DILATION_Y;
        // A row in the padding is as if it had no columns.
        const uint columns = tap < count && row < height ? width : 0;
        global const uint* start =
            input +
            (int)(((image * height + row) * width + left) * WORDS + word);
        UNROLL for (int c = 0; c < COLUMNS; ++c) {
          words[c][tap] = padding;
          if (tap < count && (uint)(left + c) < columns)
            words[c][tap] = start[c * WORDS];
        }
      }
      UNROLL for (int i = 0; i < STRIP; ++i) {
        UNROLL for (int x = 0; x < TAPS_X; ++x) {
          // The compiler transposes each column once.
          const uint4 column =
              Transpose(words[i * STRIDE_X + x * DILATION_X], count);
          sums[i] = Dot4(column, weights[group][x], sums[i]);
          if (INPUT_SUMS) {
            const uint ones = 0x01010101U >> 8 * (4 - count);
            input_sums[i] = Dot4(column, (uint4)ones, input_sums[i]);
          }
        }
      }
    }
    global uint* start =
        output +
        ((image * output_height + y) * output_width + first_x) * WORDS + word;
    UNROLL for (int i = 0; i < STRIP; ++i) {
      const int4 total =
          as_int4(as_uint4(sums[i]) + as_uint4(input_sums[i] * factors));
      uint bytes =
          Requantize(total, scales, shifts,
                     (OutputTerms){zero_point, low, high, OUTPUT_FLAGS});
      if (FIRST_TABLE) bytes = LookUp(bytes, lookups);
      if (first_x + i < output_width) start[i * WORDS] = bytes;
    }
  }
}
