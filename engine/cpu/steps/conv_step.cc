#include "engine/cpu/steps/conv_step.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "engine/cpu/conv/conv_tasks.h"
#include "engine/cpu/conv/conv_tiling.h"
#include "engine/cpu/threads/processor.h"
#include "kernels/cpu/conv/packed_conv.h"

namespace qconv::cpu {
namespace {

// The tasks and channel blocks that each thread starts with, for one image.
class Shares {
 public:
  Shares(const ConvDriver& driver, const Geometry& geometry, int threads)
      : conv_(driver.FormFor(geometry, /*images=*/1, threads)),
        tiling_(conv_, geometry, /*images=*/1, threads),
        threads_(threads) {}

  Interval TasksOf(int thread) const {
    // ThreadPool leaves a lone task to its caller.
    if (tiling_.task_count() == 1) return {0, thread == 0 ? 1 : 0};
    return PartOf(tiling_.task_count(), threads_, thread);
  }

  Interval BlocksOf(int thread) const {
    const Interval tasks = TasksOf(thread);
    if (tasks.size() == 0) return {};
    return {tiling_.Task(tasks.first).blocks.first,
            tiling_.Task(tasks.end - 1).blocks.end};
  }

  Upcoming FirstWeightsOf(int thread) const {
    const auto [first, end] = WeightsOf(conv_, BlocksOf(thread));
    return {first, first + std::min(end - first, Level2CacheBytes() / 4)};
  }

 private:
  const PackedConv& conv_;
  const ConvTiling tiling_;
  const int threads_;
};

// For each thread, from the next convolution after `operation` that has many
// weights.
std::vector<LaterWeights> WeightsLaterThan(int operation,
                                           const ConvDriver& driver,
                                           const Offer& offer) {
  for (int next = operation + 1; next < std::ssize(offer.drivers); ++next) {
    const auto* conv =
        dynamic_cast<const ConvDriver*>(offer.drivers[next].get());
    if (conv == nullptr || conv->packed().shape.one_channel_per_group())
      continue;
    const Shares now(driver, offer.plan.geometries[operation], offer.threads);
    const Shares then(*conv, offer.plan.geometries[next], offer.threads);
    std::vector<LaterWeights> later(offer.threads);
    for (int thread = 0; thread < offer.threads; ++thread) {
      later[thread] = {.end_task = now.TasksOf(thread).end,
                       .end_block = now.BlocksOf(thread).end,
                       .upcoming = then.FirstWeightsOf(thread)};
    }
    return later;
  }
  return {};
}

}  // namespace

std::unique_ptr<ConvStep> ConvStep::Claim(const Offer& offer, int first) {
  const auto* conv =
      dynamic_cast<const ConvDriver*>(offer.drivers[first].get());
  if (conv == nullptr) return nullptr;
  std::vector<const Follower*> followers;
  for (int next = first + 1;
       offer.ContinuesAt(next) && offer.drivers[next]->AsFollower() != nullptr;
       ++next) {
    followers.push_back(offer.drivers[next]->AsFollower());
  }
  return std::make_unique<ConvStep>(first, *conv, std::move(followers),
                                    WeightsLaterThan(first, *conv, offer));
}

ConvStep::ConvStep(int first, const ConvDriver& conv,
                   std::vector<const Follower*> followers,
                   std::vector<LaterWeights> later_weights)
    : Step({first, 1 + static_cast<int>(followers.size())}),
      conv_(conv),
      followers_(std::move(followers)),
      later_weights_(std::move(later_weights)) {}

void ConvStep::Run(const Frame& frame, Team team) const {
  const int output = frame.model.operations[run().last()].output;
  const size_t count = followers_.size();
  absl::InlinedVector<ImageBuffers, 2> images;
  absl::InlinedVector<ImageBuffers, 2> followers(frame.images.size() * count);
  for (const Image& image : frame.images) {
    images.push_back(
        Link(frame, image, /*first_row=*/0, frame.Destination(output, image),
             std::span(followers).subspan(images.size() * count, count)));
  }
  // The kernels use them up.
  absl::InlinedVector<LaterWeights, 16> later_weights(later_weights_.begin(),
                                                      later_weights_.end());
  if (images.size() == 1 || team.size() == 1)
    images.back().later_weights = later_weights;
  conv_.Run(frame.plan.geometries[run().first], images, team);
}

void ConvStep::RunRows(const Frame& frame, const Image& image, Interval rows,
                       InputPixels input, OutputPixels output,
                       Scratch& scratch) const {
  absl::InlinedVector<ImageBuffers, 2> followers(followers_.size());
  ImageBuffers buffers = Link(frame, image, rows.first, output, followers);
  buffers.input = input;
  conv_.RunRows(frame.plan.geometries[run().first], rows, buffers, scratch);
}

ImageBuffers ConvStep::Link(const Frame& frame, const Image& image,
                            int64_t first_row, OutputPixels output,
                            std::span<ImageBuffers> followers) const {
  ImageBuffers buffers = frame.BuffersOf(run().first, image);
  buffers.output = output;
  ImageBuffers* previous = &buffers;
  for (int i = 0; i < std::ssize(followers); ++i) {
    const int index = run().first + 1 + i;
    ImageBuffers& own = followers[i] = frame.BuffersOf(index, image, first_row);
    const bool continues_first = frame.model.operations[index].inputs[0] ==
                                 frame.model.operations[index - 1].output;
    (continues_first ? own.input : own.other_inputs[0]) = {output.data,
                                                           output.stride};
    own.output = output;
    previous->follower = followers_[i];
    previous->follower_buffers = &own;
    previous = &own;
  }
  return buffers;
}

}  // namespace qconv::cpu
