#include "engine/cpu/steps/planes_step.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <variant>

#include "base/integers.h"
#include "engine/cpu/conv/axis.h"
#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/steps/frame.h"
#include "engine/cpu/threads/workers.h"
#include "engine/model/images.h"
#include "engine/model/views.h"
#include "kernels/cpu/conversions/relayout.h"
#include "kernels/cpu/movement/shuffle.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {
namespace {

// A task's bytes stay in the level 1 cache.
constexpr int64_t kTaskPixels = 4096;
constexpr int64_t kMaxChannels = 4;

class PlanesStep : public Step {
 public:
  PlanesStep(int first, const Quantize& layer, const Driver& quantize,
             VectorSet vectors)
      : Step({first, 2}),
        layer_(layer),
        quantize_(quantize),
        kernels_(KernelsFor<ShuffleKernels>(vectors)) {}

  ViewSupport view_support() const override { return {}; }
  Striping StripingFor(const Plan& /*plan*/, int /*stripes*/) const override {
    return Striping::kReadsAnyRows;
  }

  void Run(const Frame& frame, Team team) const override {
    const ImageShape& shape = frame.plan.geometries[run().first].input;
    const int input = frame.model.operations[run().first].inputs.front();
    const int output = frame.model.operations[run().last()].output;
    const Interval all = PixelsOf(team.stripe(), shape);
    const int64_t parts = CeilDiv(all.size(), kTaskPixels);
    team.Run(
        std::ssize(frame.images) * parts, [&](int64_t index, Scratch& scratch) {
          const Image& image = frame.images[index / parts];
          if (image.IsCancelled()) return;
          const int64_t first = all.first + index % parts * kTaskPixels;
          const int64_t pixels = std::min(all.end - first, kTaskPixels);
          const ImageShape plane = {1, 1, pixels};
          uint8_t planes[kMaxChannels * kTaskPixels];
          for (int64_t channel = 0; channel < shape.channels; ++channel) {
            const ImageBuffers buffers = {
                .input = {frame.Source(input, image).data +
                          (channel * shape.pixels() + first) *
                              ElementBytes(layer_.input_type)},
                .output = {planes + channel * pixels}};
            quantize_.Run({plane, plane}, {&buffers, 1}, Team(scratch));
          }
          const ImageShape part = {1, pixels, shape.channels};
          RelayoutPixels({.type = layer_.output_type}, part, 0, pixels, planes,
                         frame.Destination(output, image).At(first), kernels_);
        });
  }

 private:
  const Quantize& layer_;
  const Driver& quantize_;
  const ShuffleKernels kernels_;
};

}  // namespace

std::unique_ptr<Step> ClaimPlanes(const Offer& offer, int first) {
  const auto* const relayout =
      std::get_if<Relayout>(&offer.model.operations[first].layer);
  if (relayout == nullptr ||
      relayout->direction != Relayout::Direction::kFromClient ||
      relayout->layout != Layout::kNchw || !offer.ContinuesAt(first + 1) ||
      offer.plan.geometries[first].input.channels > kMaxChannels) {
    return nullptr;
  }
  const auto* const quantize =
      std::get_if<Quantize>(&offer.model.operations[first + 1].layer);
  if (quantize == nullptr || !IsPerTensor(*quantize)) return nullptr;
  return std::make_unique<PlanesStep>(first, *quantize,
                                      *offer.drivers[first + 1], offer.vectors);
}

}  // namespace qconv::cpu
