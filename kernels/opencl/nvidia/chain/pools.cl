// A chain's stages that take a quad at a time: copies, conversions and maxima.

// A window is read in squares of this side, whose loads are in flight at once.
#define SQUARE 3

INLINE uint LargestInWindow(local const Stage* stage, global const uchar* image,
                            uint pixel) {
  const int top = (int)Divide(&pixel, stage->output_width) * stage->stride_y -
                  stage->pad_top;
  const int left = (int)pixel * stage->stride_x - stage->pad_left;
  const uint flips = stage->input_sign_bias * 0x01010101U;
  int4 largest = 0;
  ROLL for (int down = 0; down < stage->taps_y; down += SQUARE) {
    ROLL for (int right = 0; right < stage->taps_x; right += SQUARE) {
      uint quads[SQUARE * SQUARE];
      UNROLL for (int i = 0; i < SQUARE * SQUARE; ++i) {
        // A repeated tap does no harm.
        const uint y =
            top + min(down + i / SQUARE, stage->taps_y - 1) * stage->dilation_y;
        const uint x = left + min(right + i % SQUARE, stage->taps_x - 1) *
                                  stage->dilation_x;
        quads[i] = flips;
        if (y < stage->height && x < stage->width) {
          quads[i] =
              *(global const uint*)(image + (y * stage->width + x) *
                                                stage->input.pixel_stride);
        }
      }
      UNROLL for (int i = 0; i < SQUARE * SQUARE; ++i) {
        largest = max(largest, ByteSteps(quads[i] ^ flips, 0));
      }
    }
  }
  return ClampAndPack(largest - stage->input_sign_bias, stage->terms);
}

INLINE uint Gather(global const uchar* from, int4 offsets) {
  return from[offsets.x] | from[offsets.y] << 8 | from[offsets.z] << 16 |
         (uint)from[offsets.w] << 24;
}

// Of the quad at `channel` from its pixel, if it does not lie in one piece.
INLINE int4 ScatteredBytes(local const Group* group, local const Stage* stage,
                           int channel) {
  if (!stage->gathers)
    return min(channel + (int4)(0, 1, 2, 3), stage->channels - 1) *
           stage->plane_bytes;
  return ((global const int4*)(group->tensors[kConstantsTensor] +
                               stage->pieces))[channel / 4];
}

INLINE float4 RealsOf(uint quad, int sign_bias, int zero_point, int scale) {
  return ExactProduct(
      FloatSteps(quad ^ sign_bias * 0x01010101U, zero_point + sign_bias),
      FloatsOf(scale));
}

INLINE void StoreReals(local const Stage* stage, uint quad, global float* to,
                       int count) {
  const float4 reals = RealsOf(quad, stage->input_sign_bias,
                               stage->input_zero_point, stage->scale);
  to[0] = reals.x;
  if (count > 1) to[1] = reals.y;
  if (count > 2) to[2] = reals.z;
  if (count > 3) to[3] = reals.w;
}

INLINE float4 TermsAt(local const Group* group, uint offset, int channel) {
  return ((global const float4*)(group->tensors[kConstantsTensor] +
                                 offset))[channel / 4];
}

INLINE uint Normalized(local const Stage* stage, uint quad, float4 scales,
                       float4 offsets) {
  const float4 reals = RealsOf(quad, stage->input_sign_bias,
                               stage->input_zero_point, stage->scale);
  return RoundToBytes(
      QuotientBy(ExactSum(ExactProduct(reals, scales), offsets),
                 FloatsOf(stage->output_scale), FloatsOf(stage->offset)),
      stage->terms);
}

// A work item takes one quad in each pass.
INLINE void CopyOrPool(local const Group* group, local const Stage* stage,
                       uint ticket) {
  const uint first = ticket * stage->ticket_items;
  const uint end = min(first + stage->ticket_items, stage->items);
  ROLL for (uint pass = first; pass < end; pass += kWorkers) {
    const uint item = pass + get_local_id(0);
    uint channel = item;
    uint pixel = Divide(&channel, stage->inner_items);
    const uint image = Divide(&pixel, stage->image_pixels);
    channel *= 4;
    const bool copies = stage->kind != kMaxStage;
    const bool scattered = stage->plane_bytes | stage->gathers;
    const int4 offsets = ScatteredBytes(group, stage, channel);
    global const uchar* from =
        TensorOf(group, &stage->input) + OffsetIn(&stage->input, image,
                                                  copies ? pixel : 0,
                                                  scattered ? 0 : channel);
    global const uchar* other_from =
        TensorOf(group, &stage->other) +
        OffsetIn(&stage->other, image, pixel, channel);
    global uchar* to =
        TensorOf(group, &stage->output) +
        OffsetIn(&stage->output, image, pixel,
                 stage->kind == kDequantizeStage ? 4 * channel : channel);
    const bool normalizes = stage->kind == kBatchNormStage;
    float4 scales, shifts;
    if (normalizes) {
      scales = TermsAt(group, stage->weights, channel);
      shifts = TermsAt(group, stage->tables, channel);
    }
    if (pass == first) AwaitInputs();
    if (item >= end) continue;
    const uint other =
        stage->has_pair ? LoadQuad(other_from, stage->whole_quads) : 0;
    const int count = stage->channels - channel;
    uint quad;
    if (scattered) {
      quad = Gather(from, offsets);
    } else {
      quad = copies ? LoadQuad(from, stage->whole_quads)
                    : LargestInWindow(stage, from, pixel);
    }
    if (normalizes) quad = Normalized(stage, quad, scales, shifts);
    if (stage->kind == kDequantizeStage) {
      StoreReals(stage, quad, (global float*)to, count);
    } else {
      const Stage own = *stage;
      FinishQuad(group, &own, quad, other, to, count);
    }
  }
}
