// What the chain kernel reads to know its work. This file is compiled both as
// C++ and as OpenCL C.
//
// A stage writes one tensor, or a part of it. It is cut into tickets, each the
// work of one work group. A quad is four neighbouring channels of a pixel.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_STAGE_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_STAGE_H_

#ifdef __OPENCL_VERSION__
typedef struct Place Place;
typedef struct Stage Stage;
typedef struct ChainState ChainState;
#else
#include "kernels/opencl/nvidia/terms.h"

namespace qconv::opencl::nvidia {
#endif

// NOLINTBEGIN(performance-enum-size, readability-enum-initial-value): OpenCL C
// has neither constexpr nor small enums.
enum {
  // One more warp conducts them. With 16, each work item has 128 registers.
  kWorkerWarps = 15,
  kWorkers = 32 * kWorkerWarps,
  kChainItems = kWorkers + 32,
  // Of one launch. The last stage is a kEndStage.
  kMaxStages = kChainItems,
  kMaxTensors = 16,
  // As a Place's tensor.
  kConstantsTensor = kMaxTensors,
  // A work group gives up waiting after so many looks, which take about a
  // second. Time in which another process has the GPU does not count.
  kMostPolls = 1 << 22,

  // A warp's tile of a convolution, whose depth comes in steps of four pieces.
  kTilePixels = 16,
  kTileChannels = 32,
  kPieceBytes = 16,
  kStepPieces = 4,
  // The steps whose weights a warp holds while it waits for its input.
  kHeldSteps = 3,
  // Of requantize.cl's tables, the first so many.
  kTileTables = 3,
};

enum StageKind {
  kEndStage,
  kConvStage,
  kCopyStage,
  kDequantizeStage,
  kBatchNormStage,
  kMaxStage,
  // Averages of whole images, by their Reducer::Method.
  kScaledMeanStage,
  kAffineMeanStage,
  kQuotientMeanStage,
  kOrderedMeanStage,
};
// NOLINTEND(performance-enum-size, readability-enum-initial-value)

// Where a stage's pixels lie, in bytes. A stride of 0 repeats them.
struct Place {
  int tensor;
  int offset;
  int image_stride;
  int pixel_stride;
};

// Fields that a kind lacks are zero.
struct __attribute__((aligned(16))) Stage {
  int kind;
  unsigned first_ticket;
  unsigned end_ticket;
  // It starts when so many tickets are done.
  unsigned awaited;

  Place input;
  // Of the joined pair.
  Place other;
  Place output;
  // Whether every quad of `other` and `output` is whole and aligned, and but
  // for a convolution those of `input` too.
  int whole_quads;
  int channels;
  // Of the whole batch's output.
  unsigned pixels;
  Divisor image_pixels;
  Divisor output_width;

  // An item is a convolution's tile, a mean's kTileChannels of an image, or a
  // quad. They are numbered first along `inner_items`: the tiles of pixels, or
  // else the channels.
  unsigned items;
  unsigned ticket_items;
  Divisor inner_items;

  int height;
  int width;
  int pad_top;
  int pad_left;
  int stride_y;
  int stride_x;
  int input_sign_bias;

  // Of a copy from NCHW: the bytes from one channel to the next.
  int plane_bytes;
  // Of a copy whose `pieces` have, for each byte of a pixel, where it is read.
  int gathers;

  // Of a maximum.
  int taps_y;
  int taps_x;
  int dilation_y;
  int dilation_x;

  // Of a convolution. The first three are offsets in the constants, of what
  // link_weights.h describes.
  unsigned pieces;
  unsigned weights;
  unsigned tables;
  unsigned steps;
  // So many warps share a tile, each with `warp_steps` of its steps.
  Divisor split;
  unsigned warp_steps;
  int whole_pieces;
  int padding;

  // Of a mean, from its Divisor of kernels/layers/reduction_terms.h. An ordered
  // mean has the input's scale and the output's, and a Dequantize the first. A
  // BatchNorm has both, the latter's reciprocal as `offset`, its scales at
  // `weights` and its offsets at `tables`.
  int input_zero_point;
  int scale;
  int output_scale;
  int offset;
  int right_shift;

  OutputTerms terms;

  // JoinedLayers, whose Lookups() are at this offset in the constants.
  unsigned lookups;
  int has_first_table;
  int has_pair;
  int has_last_table;
  PairTerms pair;
};

// What the work groups of a launch share. It is zero before the first launch,
// and each launch leaves its counters so.
struct ChainState {
  // Each counter has a cache line to itself.
  unsigned next_ticket[32];
  unsigned done_tickets[32];
  unsigned finished_groups[31];
  // Set for good if a work group has given up waiting, so that outputs are
  // wrong. After it comes each stage's start, in nanoseconds modulo 2^32.
  unsigned failed;
};

#ifndef __OPENCL_VERSION__
}  // namespace qconv::opencl::nvidia
#endif

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_CHAIN_STAGE_H_
