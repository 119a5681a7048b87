// Runs a packed convolution as tasks for a team, in the way that its form
// needs.

#ifndef QCONV_ENGINE_CPU_CONV_CONV_TASKS_H_
#define QCONV_ENGINE_CPU_CONV_CONV_TASKS_H_

#include <cstdint>
#include <iterator>
#include <span>

#include "engine/cpu/conv/axis.h"
#include "engine/cpu/conv/conv_tiling.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {

// For PackedConv::Form::kDense, kDenseRows and kSmallGroups.
void RunDenseConv(const PackedConv& conv, const ConvTiling& tiling,
                  std::span<const ImageBuffers> images, Team team);

// For PackedConv::Form::kDepthwise.
void RunDepthwiseConv(const PackedConv& conv, const ConvTiling& tiling,
                      std::span<const ImageBuffers> images, Team team);

// For PackedConv::Form::kTapGroups.
void RunMatrixConv(const PackedConv& conv, const ConvTiling& tiling,
                   std::span<const ImageBuffers> images, Team team);

// For PackedConv::Form::kWinograd.
void RunWinogradConv(const PackedConv& conv, const ConvTiling& tiling,
                     std::span<const ImageBuffers> images, Team team);

// The part of a job that depends only on the block and the image.
inline void AimJob(const PackedConv& conv, const ChannelBlock& block,
                   const ImageBuffers& image, int64_t first_pixel,
                   TileJob& job) {
  const int64_t element =
      first_pixel * conv.shape.output_channels() + block.first_channel;
  const int64_t offset = conv.OutputOffset(block.first_channel);
  job.first_channel = block.first_channel;
  job.channels = block.channels;
  job.output = image.output.At(first_pixel) + offset;
  job.output_bytes = static_cast<int>(
      conv.OutputOffset(block.first_channel + block.channels) - offset);
  job.full_bias =
      image.full_bias == nullptr ? nullptr : image.full_bias + element * 4;
  job.epilogue = &conv.epilogue;
}

// The packed weights of `blocks`, cut off at the last block.
inline Upcoming WeightsOf(const PackedConv& conv, Interval blocks) {
  const auto start_of = [&](int64_t block) {
    return conv.weights.data() + (block < std::ssize(conv.blocks)
                                      ? conv.blocks[block].weights_offset
                                      : conv.weight_bytes);
  };
  return {start_of(blocks.first), start_of(blocks.end)};
}

// Null if the thread of `scratch` has none.
inline LaterWeights* LaterWeightsOf(const ImageBuffers& image,
                                    const Scratch& scratch) {
  const std::span<LaterWeights> all = image.later_weights;
  // A team of one may be any of the workers.
  return all.empty() ? nullptr : &all[all.size() > 1 ? scratch.thread : 0];
}

// What to prefetch while the blocks before `end_block` are multiplied: the next
// `count` blocks' weights, by way of `own`, or else a later layer's. A whole
// network's weights outgrow a core's caches, and a deep layer would spend a
// third of its time waiting for them.
inline Upcoming* WeightsAfter(const PackedConv& conv, int64_t end_block,
                              int64_t count, LaterWeights* later,
                              Upcoming& own) {
  if (later != nullptr && end_block == later->end_block)
    return &later->upcoming;
  own = WeightsOf(conv, {end_block, end_block + count});
  return &own;
}

// Every task ends with this, which runs the image's followers on what the task
// wrote while that is still in the core's cache.
inline void RunFollowers(const PackedConv& conv, const ConvTiling& tiling,
                         const ConvTask& task, const ImageBuffers& image) {
  if (image.follower == nullptr || image.Cancelled()) return;
  const int64_t first_channel = conv.blocks[task.blocks.first].first_channel;
  const ChannelBlock& last = conv.blocks[task.blocks.end - 1];
  // The pixels of whole rows follow each other.
  const int64_t rows =
      task.columns.size() == tiling.x.outputs ? task.rows.size() : 1;
  for (int64_t row = task.rows.first; row < task.rows.end; row += rows) {
    const Piece piece = {
        .first_pixel = row * tiling.x.outputs + task.columns.first,
        .pixels = rows * task.columns.size(),
        .first_channel = first_channel,
        .channels = last.first_channel + last.channels - first_channel};
    for (const ImageBuffers* link = &image; link->follower != nullptr;
         link = link->follower_buffers) {
      link->follower->RunPiece(*link->follower_buffers, piece);
    }
  }
}

// Calls run(task, image, scratch) for each task of an image that is wanted.
template <typename Run>
void RunTasks(const PackedConv& conv, const ConvTiling& tiling,
              std::span<const ImageBuffers> images, Team team, Run run) {
  team.Run(tiling.task_count(), [&](int64_t index, Scratch& scratch) {
    const ConvTask task = tiling.Task(index);
    const ImageBuffers& image = images[task.image];
    if (image.Cancelled()) return;
    run(task, image, scratch);
    RunFollowers(conv, tiling, task, image);
  });
}

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_CONV_CONV_TASKS_H_
