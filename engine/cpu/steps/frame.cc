#include "engine/cpu/steps/frame.h"

#include <vector>

namespace qconv::cpu {
namespace {

uint8_t* ArenaOf(const Frame& frame, const Image& image) {
  return frame.arenas +
         (&image - frame.images.data()) * frame.layout.size_bytes;
}

}  // namespace

InputPixels Frame::Source(int value, const Image& image) const {
  const Placement& placement = layout.placements[value];
  return {image.Source(placement, ArenaOf(*this, image)), placement.stride};
}

OutputPixels Frame::Destination(int value, const Image& image) const {
  const Placement& placement = layout.placements[value];
  return {image.Destination(placement, ArenaOf(*this, image)),
          placement.stride};
}

ImageBuffers Frame::BuffersOf(int operation, const Image& image,
                              int64_t first_row) const {
  const int64_t skipped = first_row * plan.geometries[operation].output.width;
  const auto skip = [&](auto pixels) {
    return pixels.data == nullptr ? pixels : pixels.From(skipped);
  };
  const std::vector<int>& inputs = model.operations[operation].inputs;
  ImageBuffers buffers = {
      .input = skip(Source(inputs.front(), image)),
      .output = skip(Destination(model.operations[operation].output, image)),
      .skipped_pixels = skipped,
      .index = image.index,
      .cancelled = image.cancelled};
  for (const int input : std::span(inputs).subspan(1)) {
    buffers.other_inputs.push_back(skip(Source(input, image)));
  }
  return buffers;
}

}  // namespace qconv::cpu
