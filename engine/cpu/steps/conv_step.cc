#include "engine/cpu/steps/conv_step.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "engine/cpu/threads/processor.h"
#include "kernels/cpu/conv/packed_conv.h"

namespace qconv::cpu {
namespace {

// The first weights of the next convolution after `operation` that has many.
// Several threads would each start at another part of them.
Upcoming LaterWeights(const Offer& offer, int operation) {
  if (offer.threads > 1) return {};
  for (int next = operation + 1; next < std::ssize(offer.drivers); ++next) {
    const auto* conv =
        dynamic_cast<const ConvDriver*>(offer.drivers[next].get());
    if (conv == nullptr || conv->packed().shape.one_channel_per_group())
      continue;
    const PackedConv& packed = conv->FormFor(offer.plan.geometries[next], 1, 1);
    const int64_t bytes = std::min(packed.weight_bytes, Level2CacheBytes() / 4);
    return {packed.weights.data(), packed.weights.data() + bytes};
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
                                    LaterWeights(offer, first));
}

ConvStep::ConvStep(int first, const ConvDriver& conv,
                   std::vector<const Follower*> followers,
                   Upcoming later_weights)
    : Step({first, 1 + static_cast<int>(followers.size())}),
      conv_(conv),
      followers_(std::move(followers)),
      later_weights_(later_weights) {}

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
  Upcoming later_weights = later_weights_;
  if (team.size() == 1) images.back().later_weights = &later_weights;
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
