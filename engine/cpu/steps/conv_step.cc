#include "engine/cpu/steps/conv_step.h"

#include <cstddef>
#include <iterator>
#include <utility>

#include "absl/container/inlined_vector.h"

namespace qconv::cpu {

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
