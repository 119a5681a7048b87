// Convolution as an implicit im2col and GEMM, in the terms of conv.cl.
//
// A work group computes TILE_PIXELS by TILE_CHANNELS outputs of one group. Each
// step gathers TILE_DEPTH words of every pixel's window, and their weights,
// into local memory. A work item keeps ITEM_PIXELS by 8 sums in registers, and
// its neighbours have the next octets, so that stores coalesce. Each group's
// channels begin a new octet. A 1x1 layer is the case of one tap, and never
// divides inside the loop.

#define TILE_DEPTH 16
#define TILE_OCTETS (TILE_CHANNELS / 8)
#define WORK_ITEMS (TILE_PIXELS / ITEM_PIXELS * TILE_OCTETS)
// Spreads a pixel's words over the banks of local memory.
#define ROW_WORDS (TILE_PIXELS + 4)

// A position along the depth. Past the end, tap_y is at least taps_y.
typedef struct {
  uint tap_y;
  uint tap_x;
  uint word;
} Cursor;

static void Advance(const Conv* conv, Cursor* cursor, uint words) {
  const uint tap_words = conv->layer->tap_words;
  const uint taps_x = conv->layer->taps_x;
  cursor->word += words;
  if (cursor->word < tap_words) return;
  cursor->tap_x += cursor->word / tap_words;
  cursor->word %= tap_words;
  cursor->tap_y += cursor->tap_x / taps_x;
  cursor->tap_x %= taps_x;
}

static uint GatherWord(const Conv* conv, Window window, uint group,
                       Cursor cursor) {
  if (cursor.tap_y >= (uint)conv->layer->taps_y) return 0;
  const int y = window.top + (int)cursor.tap_y * conv->layer->dilation_y;
  const int x = window.left + (int)cursor.tap_x * conv->layer->dilation_x;
  if (!IsInside(conv, y, x)) return PaddingWord(conv, cursor.word);
  return LoadWord(conv, InputPixel(conv, window.image, y, x), group,
                  cursor.word);
}

__kernel __attribute__((reqd_work_group_size(WORK_ITEMS, 1, 1))) void run(
    CONV_PARAMETERS) {
  __local Window windows[TILE_PIXELS];
  __local uint tile_inputs[TILE_DEPTH][ROW_WORDS] __attribute__((aligned(16)));
  __local uint8 tile_weights[TILE_DEPTH][TILE_OCTETS];

  const Conv conv = CONV_FROM_PARAMETERS;
  const uint pixels = batch * output_height * output_width;
  const uint depth = layer->taps_y * layer->taps_x * layer->tap_words;
  const uint group_octets = CeilDiv(layer->group_outputs, 8);
  const uint group_tiles = CeilDiv(group_octets, TILE_OCTETS);
  const uint channel_tiles = layer->groups * group_tiles;

  const uint tile = get_group_id(0);
  const uint first_pixel = tile / channel_tiles * TILE_PIXELS;
  const uint group = tile % channel_tiles / group_tiles;
  const uint first_octet = tile % group_tiles * TILE_OCTETS;
  const uint item = get_local_id(0);
  const uint item_pixel = item / TILE_OCTETS * ITEM_PIXELS;
  const uint item_octet = item % TILE_OCTETS;

  // A tile that overhangs repeats the last pixel and the last octet.
  for (uint i = item; i < TILE_PIXELS; i += WORK_ITEMS) {
    const uint pixel = min(first_pixel + i, pixels - 1);
    windows[i] = WindowAt(&conv, pixel / output_width, pixel % output_width);
  }
  const uint octet_index =
      group * group_octets + min(first_octet + item_octet, group_octets - 1);
  const size_t all_octets = layer->groups * group_octets;

  uint8 sums[ITEM_PIXELS];
  uint input_sums[ITEM_PIXELS];
#pragma unroll
  for (int i = 0; i < ITEM_PIXELS; ++i) {
    sums[i] = StartSums(octets + octet_index);
    input_sums[i] = 0;
  }

  Cursor cursor = {0, 0, 0};
  Advance(&conv, &cursor, item % TILE_DEPTH);
  uint done = 0;
  do {
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = item / TILE_DEPTH; i < TILE_PIXELS;
         i += WORK_ITEMS / TILE_DEPTH) {
      tile_inputs[item % TILE_DEPTH][i] =
          GatherWord(&conv, windows[i], group, cursor);
    }
    Advance(&conv, &cursor, TILE_DEPTH);
    for (uint k = item / TILE_OCTETS; k < TILE_DEPTH;
         k += WORK_ITEMS / TILE_OCTETS) {
      tile_weights[k][item_octet] =
          done + k < depth ? weights[(done + k) * all_octets + octet_index]
                           : (uint8)(0);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll UNROLLED_DEPTH
    for (int k = 0; k < TILE_DEPTH; ++k) {
      const uint8 octet_weights = tile_weights[k][item_octet];
#pragma unroll
      for (int i = 0; i < ITEM_PIXELS; ++i) {
        sums[i] =
            MultiplyAdd(tile_inputs[k][item_pixel + i], octet_weights, sums[i]);
      }
    }
#ifdef UNIT_WEIGHTS
    if (layer->has_weight_zero_points) {
#pragma unroll UNROLLED_DEPTH
      for (int k = 0; k < TILE_DEPTH; ++k) {
#pragma unroll
        for (int i = 0; i < ITEM_PIXELS; ++i) {
          input_sums[i] =
              MultiplyAdd(tile_inputs[k][item_pixel + i], (uint8)(UNIT_WEIGHTS),
                          (uint8)(input_sums[i]))
                  .s0;
        }
      }
    }
#endif
    done += TILE_DEPTH;
  } while (done < depth);

  if (first_octet + item_octet >= group_octets) return;
  const uint channel = (first_octet + item_octet) * 8;
  const Octet octet = {octets + octet_index,
                       group * layer->group_outputs + channel,
                       min(layer->group_outputs - channel, 8u)};
  // Shifting the sums down keeps them in registers, with one copy of Finish.
#pragma unroll 1
  for (uint i = item_pixel;
       i < item_pixel + ITEM_PIXELS && first_pixel + i < pixels; ++i) {
    Finish(&conv, windows[i], octet, sums[0], input_sums[0]);
#pragma unroll
    for (int j = 1; j < ITEM_PIXELS; ++j) {
      sums[j - 1] = sums[j];
      input_sums[j - 1] = input_sums[j];
    }
  }
}
