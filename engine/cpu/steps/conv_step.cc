#include "engine/cpu/steps/conv_step.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "engine/cpu/conv/conv_tasks.h"
#include "engine/cpu/conv/conv_tiling.h"
#include "engine/cpu/threads/processor.h"
#include "engine/cpu/threads/thread_pool.h"
#include "kernels/cpu/aligned_buffer.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

// The tasks and channel blocks that a thread starts with, for one image.
class Share {
 public:
  // `driver` is that of `operation`.
  static Share Of(const Offer& offer, std::span<const OperationRun> striped,
                  int operation, const ConvDriver& driver, int thread) {
    const Geometry& geometry = offer.plan.geometries[operation];
    const int64_t height = geometry.output.height;
    const int threads = offer.threads;
    if (!IsAmong(operation, striped))
      return {driver, geometry, thread, threads};
    return {driver, driver.BandOf(geometry, RowsOf({thread, threads}, height)),
            /*thread=*/0, /*threads=*/1};
  }

  int64_t end_task() const { return tasks_.end; }

  Interval Blocks() const {
    if (tasks_.size() == 0) return {};
    return {tiling_.Task(tasks_.first).blocks.first,
            tiling_.Task(tasks_.end - 1).blocks.end};
  }

  Upcoming FirstWeights() const {
    const auto [first, end] = WeightsOf(conv_, Blocks());
    return {first, first + std::min(end - first, Level2CacheBytes() / 4)};
  }

 private:
  Share(const ConvDriver& driver, const Geometry& geometry, int thread,
        int threads)
      : conv_(driver.FormFor(geometry, /*images=*/1, threads)),
        tiling_(conv_, geometry, /*images=*/1, threads),
        tasks_{
            ThreadPool::FirstTask(tiling_.task_count(), thread, threads),
            ThreadPool::FirstTask(tiling_.task_count(), thread + 1, threads)} {}

  const PackedConv& conv_;
  const ConvTiling tiling_;
  const Interval tasks_;
};

// Asks for rows that another core wrote. A kernel would wait for one cache line
// after another.
void FetchRows(InputPixels image, int64_t width, Interval rows) {
  constexpr int64_t kMostBytes = 64 << 10;
  const int64_t bytes =
      std::min(rows.size() * width * image.stride, kMostBytes);
  for (int64_t i = 0; i < bytes; i += static_cast<int64_t>(kCacheLine))
    PrefetchToLevel2(image.At(rows.first * width) + i);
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
  return std::make_unique<ConvStep>(first, *conv, std::move(followers));
}

ConvStep::ConvStep(int first, const ConvDriver& conv,
                   std::vector<const Follower*> followers)
    : Step({first, 1 + static_cast<int>(followers.size())}),
      conv_(conv),
      followers_(std::move(followers)) {}

void ConvStep::PlanPrefetches(const Offer& offer,
                              std::span<const OperationRun> striped) {
  // From the next convolution that has many weights.
  for (int next = run().end(); next < std::ssize(offer.drivers); ++next) {
    const auto* conv =
        dynamic_cast<const ConvDriver*>(offer.drivers[next].get());
    if (conv == nullptr || conv->packed().shape.one_channel_per_group())
      continue;
    later_weights_.reserve(offer.threads);
    for (int thread = 0; thread < offer.threads; ++thread) {
      const Share now = Share::Of(offer, striped, run().first, conv_, thread);
      const Share then = Share::Of(offer, striped, next, *conv, thread);
      later_weights_.push_back({.end_task = now.end_task(),
                                .end_block = now.Blocks().end,
                                .upcoming = then.FirstWeights()});
    }
    return;
  }
}

void ConvStep::Run(const Frame& frame, Team team) const {
  if (team.stripe().count > 1) return RunStripe(frame, team);
  const int output = frame.model.operations[run().last()].output;
  const size_t count = followers_.size();
  absl::InlinedVector<ImageBuffers, 2> images;
  absl::InlinedVector<ImageBuffers, 2> followers(frame.images.size() * count);
  for (const Image& image : frame.images) {
    images.push_back(
        Link(frame, image, /*first_row=*/0, frame.Destination(output, image),
             std::span(followers).subspan(images.size() * count, count)));
  }
  // A copy, since a kernel advances past the weights that it prefetches.
  absl::InlinedVector<LaterWeights, 16> later_weights(later_weights_.begin(),
                                                      later_weights_.end());
  if (images.size() == 1 || team.size() == 1)
    images.back().later_weights = later_weights;
  conv_.Run(frame.plan.geometries[run().first], images, team);
}

void ConvStep::RunStripe(const Frame& frame, Team team) const {
  const Geometry& geometry = frame.plan.geometries[run().first];
  const int input = frame.model.operations[run().first].inputs.front();
  const int output = frame.model.operations[run().last()].output;
  const Interval rows = RowsOf(team.stripe(), geometry.output.height);
  const Interval needed = conv_.InputRows(geometry, rows);
  const Interval own = RowsOf(team.stripe(), geometry.input.height);
  const int64_t width = geometry.input.width;
  // A copy, since a kernel advances past the weights that it prefetches.
  LaterWeights later;
  if (!later_weights_.empty()) later = later_weights_[team.stripe().index];
  for (const Image& image : frame.images) {
    const InputPixels source = frame.Source(input, image);
    FetchRows(source, width, {needed.first, own.first});
    FetchRows(source, width, {own.end, needed.end});
    RunRows(frame, image, rows, source.From(needed.first * width),
            frame.Destination(output, image)
                .From(rows.first * geometry.output.width),
            team, {&later, 1});
  }
}

void ConvStep::RunRows(const Frame& frame, const Image& image, Interval rows,
                       InputPixels input, OutputPixels output, Team team,
                       std::span<LaterWeights> later_weights) const {
  absl::InlinedVector<ImageBuffers, 2> followers(followers_.size());
  ImageBuffers buffers = Link(frame, image, rows.first, output, followers);
  buffers.input = input;
  buffers.later_weights = later_weights;
  conv_.Run(conv_.BandOf(frame.plan.geometries[run().first], rows),
            {&buffers, 1}, team);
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
