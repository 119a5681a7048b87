// A chain's convolutions, of any window and any groups, on mma.sync. Weights
// are the instruction's rows and pixels its columns, and both go straight to
// registers. A work item loads piece lane % 4 of pixels lane / 4 and lane / 4 +
// 8, and gets quad lane / 4 of four pixels.

// A copy in registers, of which the compiler loads only what is used. It knows
// the flags that all the model's convolutions share, and drops the other cases.
INLINE Stage Settled(local const Stage* shared) {
  Stage stage = *shared;
  SETTLE_FLAGS
  return stage;
}

// As a position in a row, it is in the padding.
#define NO_ROW (-(1 << 30))

// Where an output pixel's first tap lies.
typedef struct {
  int image_start;
  int row;
  int in_row;
} Corner;

INLINE Corner CornerOf(local const Stage* stage, uint pixel) {
  pixel = min(pixel, stage->pixels - 1);
  const uint image = Divide(&pixel, stage->image_pixels);
  const int y = Divide(&pixel, stage->output_width);
  return (Corner){image * stage->input.image_stride,
                  y * stage->stride_y - stage->pad_top,
                  ((int)pixel * stage->stride_x - stage->pad_left) *
                      stage->input.pixel_stride};
}

// In PTX, so that the load stays ahead of the wait for the inputs.
INLINE uint4 LoadEarly(global const uint4* from) {
  uint x, y, z, w;
  __asm__ volatile("ld.global.nc.v4.b32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                   : "l"(from));
  return (uint4)(x, y, z, w);
}

// A piece at any address, of which some bytes may be padding.
INLINE uint4 GatherPiece(global const uchar* input, int offset, int in_row,
                         int row_bytes, uint padding) {
  const int early = offset & 3;
  uint words[5];
  UNROLL for (int i = 0; i < 5; ++i) {
    words[i] = 0;
    if ((uint)(in_row - early + 4 * i + 3) < (uint)row_bytes + 3)
      words[i] = ((global const uint*)(input + (offset - early)))[i];
  }
  const bool inside = in_row >= 0 && in_row <= row_bytes - kPieceBytes;
  UNROLL for (int i = 0; i < 4; ++i) {
    words[i] = FunnelRight(words[i], words[i + 1], 8 * early);
  }
  if (!inside) {
    UNROLL for (int i = 0; i < 4; ++i) {
      words[i] =
          bitselect(padding, words[i], BytesInRow(in_row + 4 * i, row_bytes));
    }
  }
  return (uint4)(words[0], words[1], words[2], words[3]);
}

// What a work item has of some steps before it reads their input.
typedef struct {
  uint count;
  uint4 weights[kHeldSteps][4];
  // Of its pieces, by step and then by pixel: in the input, and in their rows.
  int offsets[2 * kHeldSteps];
  int in_rows[2 * kHeldSteps];
} Held;

// `sums` are by the block of 16 channels, then by the block of 8 pixels.
INLINE void MultiplyStep(int sums[2][2][4], const Held* held, int step,
                         const uint4 pieces[2], bool is_signed) {
  UNROLL for (int i = 0; i < 8; ++i) {
    const uint2 pixels = i < 4 ? pieces[i % 2].lo : pieces[i % 2].hi;
    const uint4 weights = held->weights[step][i / 2];
    if (is_signed) {
      MULTIPLY_PIXELS("s8", sums[i / 2 % 2][i % 2], weights, pixels);
    } else {
      MULTIPLY_PIXELS("u8", sums[i / 2 % 2][i % 2], weights, pixels);
    }
  }
}

// One warp's share of a tile.
typedef struct {
  uint first_pixel;
  uint channel_tile;
  // Among the warps that split the tile. It finishes the quads of this number
  // and of every `split`-th after it.
  uint part;
} Share;

// Where the work item's quad lies in the output, if the count is above zero.
INLINE uint QuadOffset(const Stage* stage, Share share, uint quad, int* count) {
  const uint pixel =
      share.first_pixel + quad / 2 * 8 + Lane() % 4 * 2 + quad % 2;
  const int channel = share.channel_tile * kTileChannels + Lane() / 4 * 4;
  *count = quad < 4 && pixel < stage->pixels ? stage->channels - channel : 0;
  return pixel * stage->channels + channel;
}

INLINE uint4 LoadOthers(local const Group* group, local const Stage* stage,
                        Share share) {
  const Stage own = Settled(stage);
  if (!own.has_pair) return 0;
  global const uchar* other = TensorOf(group, &stage->other);
  uint others[4];
  UNROLL for (int i = 0; i < 4; ++i) {
    int count;
    const uint offset =
        QuadOffset(&own, share, share.part + i * own.split.value, &count);
    others[i] = 0;
    if (count > 0) others[i] = LoadQuad(other + offset, own.whole_quads);
  }
  return (uint4)(others[0], others[1], others[2], others[3]);
}

// The steps [first, end) of all the layer's tiles, or the first of them.
INLINE void Hold(Held* held, local const Stage* stage,
                 global const uchar* constants, uint first_pixel, uint first,
                 uint end) {
  held->count = end - first;
  int2 places[kHeldSteps];
  UNROLL for (int i = 0; i < kHeldSteps; ++i) {
    places[i] = ((global const int2*)(constants + stage->pieces))
        [min(first + i, end - 1) * kStepPieces + Lane() % 4];
  }
  global const uint4* weights =
      (global const uint4*)(constants + stage->weights) +
      (first * 128 + Lane());
  UNROLL for (int i = 0; i < 4 * kHeldSteps; ++i) {
    held->weights[i / 4][i % 4] = 0;
    if (i / 4 < held->count)
      held->weights[i / 4][i % 4] = LoadEarly(weights + i * 32);
  }
  const int row_bytes = stage->width * stage->input.pixel_stride;
  UNROLL for (int pixel = 0; pixel < 2; ++pixel) {
    const Corner corner = CornerOf(stage, first_pixel + 8 * pixel + Lane() / 4);
    UNROLL for (int i = 0; i < kHeldSteps; ++i) {
      const uint row = corner.row + places[i].x;
      const int in_row = corner.in_row + places[i].y;
      held->offsets[2 * i + pixel] =
          corner.image_start + row * row_bytes + in_row;
      held->in_rows[2 * i + pixel] =
          row < stage->height && i < held->count ? in_row : NO_ROW;
    }
  }
}

INLINE void MultiplyHeld(int sums[2][2][4], const Held* held,
                         local const Stage* stage, global const uchar* input) {
  const int row_bytes = stage->width * stage->input.pixel_stride;
  const uint padding = stage->padding;
  const bool is_signed = Settled(stage).input_sign_bias != 0;
  uint4 pieces[2 * kHeldSteps];
  if (Settled(stage).whole_pieces) {
    UNROLL for (int i = 0; i < 2 * kHeldSteps; ++i) {
      pieces[i] = padding;
      if ((uint)held->in_rows[i] < (uint)row_bytes)
        pieces[i] = *(global const uint4*)(input + held->offsets[i]);
    }
    UNROLL for (int i = 0; i < kHeldSteps; ++i) {
      if (i < held->count)
        MultiplyStep(sums, held, i, pieces + 2 * i, is_signed);
    }
    return;
  }
  UNROLL for (int i = 0; i < kHeldSteps; ++i) {
    if (i >= held->count) break;
    UNROLL for (int j = 2 * i; j < 2 * i + 2; ++j) {
      pieces[j] = GatherPiece(input, held->offsets[j], held->in_rows[j],
                              row_bytes, padding);
    }
    MultiplyStep(sums, held, i, pieces + 2 * i, is_signed);
  }
}

// Returns LoadOthers.
INLINE uint4 MultiplyShare(local const Group* group, local const Stage* stage,
                           global const uchar* constants, Share share,
                           int4 quads[4]) {
  const uint tile_start = share.channel_tile * stage->steps;
  uint step = tile_start + share.part * stage->warp_steps;
  const uint end = min(step + stage->warp_steps, tile_start + stage->steps);
  global const uchar* input = TensorOf(group, &stage->input);
  Held held;
  Hold(&held, stage, constants, share.first_pixel, step, end);
  AwaitInputs();

  const uint4 others = LoadOthers(group, stage, share);
  int sums[2][2][4] = {{{0}}};
  ROLL while (true) {
    MultiplyHeld(sums, &held, stage, input);
    step += kHeldSteps;
    if (step >= end) break;
    // What the compiler kept across the loop would spill the weights.
    __asm__ volatile("" : "+r"(share.first_pixel)::"memory");
    Hold(&held, stage, constants, share.first_pixel, step, end);
  }

  UNROLL for (int quad = 0; quad < 4; ++quad) {
    const int* low = sums[0][quad / 2] + quad % 2;
    const int* high = sums[1][quad / 2] + quad % 2;
    quads[quad] = (int4)(low[0], low[2], high[0], high[2]);
  }
  return others;
}

INLINE void Convolve(local Group* group, local const Stage* stage,
                     global const uchar* constants, uint ticket) {
  const uint warp = UniformWarp();
  const uint split = stage->split.value;
  Share share = {.part = warp};
  const uint in_ticket = Divide(&share.part, stage->split);
  uint item = ticket * stage->ticket_items + in_ticket;
  if (in_ticket >= stage->ticket_items || item >= stage->items) {
    AwaitInputs();
    if (split > 1) MeetWorkers();
    return;
  }
  share.channel_tile = Divide(&item, stage->inner_items);
  share.first_pixel = item * kTilePixels;

  enum { kTableSlots = kTileTables * kTileChannels / 4 };
  if (Lane() < kTableSlots) {
    COPY("ca", (uint)(size_t)group->tables[warp] + 16 * Lane(),
         constants + stage->tables +
             16 * (share.channel_tile * kTableSlots + Lane()),
         16);
  }
  int4 quads[4];
  uint4 others = MultiplyShare(group, stage, constants, share, quads);

  const Stage own = Settled(stage);
  const uint4 bias = as_uint4(group->tables[warp][BIAS_TABLE][Lane() / 4]);
  const int4 scales = group->tables[warp][SCALE_TABLE][Lane() / 4];
  const int4 shifts = group->tables[warp][SHIFT_TABLE][Lane() / 4];
  global uchar* output = TensorOf(group, &stage->output);
#define FINISH(quad, sums)                                                   \
  int count;                                                                 \
  const uint offset = QuadOffset(&own, share, quad, &count);                 \
  FinishQuad(                                                                \
      group, &own,                                                           \
      Requantize(as_int4(as_uint4(sums) + bias), scales, shifts, own.terms), \
      others.x, output + offset, count);                                     \
  others = others.yzwx

  if (split == 1) {
    UNROLL for (int quad = 0; quad < 4; ++quad) { FINISH(quad, quads[quad]); }
    return;
  }
  UNROLL for (int quad = 0; quad < 4; ++quad) {
    group->sums[warp][quad][Lane()] = quads[quad];
  }
  MeetWorkers();
  ROLL for (uint quad = share.part; quad < 4; quad += split) {
    FINISH(quad,
           Total(&group->sums[warp - share.part][quad][Lane()], split, 4 * 32));
  }
}
