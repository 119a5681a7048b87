// A chain's means of whole images. A ticket is one item.

// `sums` are of `count` elements as they are stored.
INLINE uint MeanOf(local const Stage* stage, int4 sums, int count) {
  if (stage->kind == kScaledMeanStage) {
    return Requantize(sums - count * stage->input_zero_point, stage->scale,
                      stage->right_shift, stage->terms);
  }
  if (stage->kind == kAffineMeanStage) {
    return ClampAndPack(RoundAffine(sums, stage->scale, stage->offset),
                        stage->terms);
  }
  const int4 magnitudes = as_int4((abs(sums) + (uint)count / 2) / (uint)count);
  return ClampAndPack(select(magnitudes, -magnitudes, sums), stage->terms);
}

INLINE int AddOtherLane(int value, int distance) {
  int other;
  __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;"
                   : "=r"(other)
                   : "r"(value), "r"(distance));
  return value + other;
}

// Neighbouring work items take its quads, then its
// pixels.
INLINE void Average(local Group* group, local const Stage* stage, uint ticket) {
  enum { kQuads = kTileChannels / 4, kSlices = kWorkers / kQuads, kLoads = 8 };
  const uint image = Divide(&ticket, stage->inner_items);
  const int channel = ticket * kTileChannels + Lane() % kQuads * 4;
  const int count = stage->height * stage->width;
  const uint flips = stage->input_sign_bias * 0x01010101U;
  global const uchar* input = TensorOf(group, &stage->input) +
                              OffsetIn(&stage->input, image, 0, channel);
  AwaitInputs();

  int4 sums = 0;
  ROLL for (int first = get_local_id(0) / kQuads; first < count;
            first += kLoads * kSlices) {
    uint quads[kLoads];
    UNROLL for (int i = 0; i < kLoads; ++i) {
      const int pixel = first + i * kSlices;
      quads[i] = flips;
      if (pixel < count && channel < stage->channels)
        quads[i] = *(global const uint*)(input + pixel * stage->channels);
    }
    UNROLL for (int i = 0; i < kLoads; ++i) sums +=
        ByteSteps(quads[i] ^ flips, 0);
  }
  UNROLL for (int distance = kQuads; distance < 32; distance *= 2) {
    sums =
        (int4)(AddOtherLane(sums.x, distance), AddOtherLane(sums.y, distance),
               AddOtherLane(sums.z, distance), AddOtherLane(sums.w, distance));
  }
  group->sums[get_local_id(0) / 32][0][Lane()] = sums;
  MeetWorkers();

  if (get_local_id(0) >= kQuads || channel >= stage->channels) return;
  sums = Total(&group->sums[0][0][Lane()], kWorkerWarps, 4 * 32) -
         count * stage->input_sign_bias;
  *(global uint*)(TensorOf(group, &stage->output) +
                  OffsetIn(&stage->output, image, 0, channel)) =
      MeanOf(stage, sums, count);
}

// A sum in floats, whose order decides the result. The first warp adds, a
// channel to a work item, while the others prepare the next run of pixels.
INLINE void AverageInOrder(local Group* group, local const Stage* stage,
                           uint ticket) {
  enum {
    kQuads = kTileChannels / 4,
    kSlices = (kWorkers - 32) / kQuads,
    kRun = 2 * kSlices,
    // Runs that are on their way, as a load takes longer than adding one.
    kAhead = 3,
  };
  const uint image = Divide(&ticket, stage->inner_items);
  const int count = stage->height * stage->width;
  const int first_channel = ticket * kTileChannels;
  const int channels = stage->channels;
  // Two runs, of kTileChannels floats for each pixel.
  local float* reals = (local float*)group->sums;
  AwaitInputs();

  if (get_local_id(0) >= 32) {
    const int slice = (get_local_id(0) - 32) / kQuads;
    global const uchar* input =
        TensorOf(group, &stage->input) +
        OffsetIn(&stage->input, image, 0,
                 min(first_channel + (int)Lane() % kQuads * 4, channels - 4));
    const int sign_bias = stage->input_sign_bias;
    const int zero_point = stage->input_zero_point;
    const int scale = stage->scale;
#define LOAD_RUN(run, first)                                                  \
  UNROLL for (int i = 0; i < 2; ++i) {                                        \
    quads[run][i] =                                                           \
        *(global const uint*)(input +                                         \
                              min((first) + i * kSlices + slice, count - 1) * \
                                  channels);                                  \
  }
    uint quads[kAhead][2];
    UNROLL for (int run = 0; run < kAhead; ++run) LOAD_RUN(run, run * kRun)
        ROLL for (int first = 0, buffer = 0; first < count;) {
      UNROLL for (int run = 0; run < kAhead;
                  ++run, first += kRun, buffer ^= 1) {
        if (first >= count) break;
        UNROLL for (int i = 0; i < 2; ++i) {
          // A zero past the last pixel leaves a sum as it is.
          const int pixel = i * kSlices + slice;
          const float4 values =
              RealsOf(quads[run][i], sign_bias, zero_point, scale);
          ((local float4*)
               reals)[(buffer * kRun + pixel) * kQuads + Lane() % kQuads] =
              first + pixel < count ? values : (float4)(0);
        }
        LOAD_RUN(run, first + kAhead * kRun)
        MeetWorkers();
      }
    }
    return;
  }

  float sum = 0;
  ROLL for (int first = 0, buffer = 0; first < count;
            first += kRun, buffer ^= 1) {
    MeetWorkers();
    local const float* run = reals + buffer * kRun * kTileChannels + Lane();
    UNROLL for (int i = 0; i < kRun; ++i) {
      sum = ExactSumLane(sum, run[i * kTileChannels]);
    }
  }
  const float steps = ExactQuotientLane(ExactQuotientLane(sum, (float)count),
                                        as_float(stage->output_scale));
  const int channel = first_channel + Lane();
  if (channel >= channels) return;
  TensorOf(group, &stage->output)[OffsetIn(&stage->output, image, 0, channel)] =
      clamp(
          clamp(RoundLaneToEven(steps), -1024, 1024) + stage->terms.zero_point,
          stage->terms.low, stage->terms.high);
}
