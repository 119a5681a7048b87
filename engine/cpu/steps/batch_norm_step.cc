#include "engine/cpu/steps/batch_norm_step.h"

#include <iterator>
#include <optional>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "engine/cpu/conv/axis.h"
#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/drivers/pixel_ranges.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/steps/frame.h"
#include "engine/model/images.h"
#include "engine/model/views.h"
#include "kernels/cpu/elementwise/kernels.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/batch_norm.h"

namespace qconv::cpu {
namespace {

class BatchNormStep : public Step {
 public:
  BatchNormStep(int first, const BatchNorm& norm, VectorSet vectors)
      : Step({first, 1 + norm.followers}),
        norm_(norm),
        kernels_(KernelsFor<ElementKernels>(vectors)) {}

  ViewSupport view_support() const override { return {true, true}; }
  Striping StripingFor(const Plan& /*plan*/, int /*stripes*/) const override {
    return Striping::kReadsOwnRows;
  }

  void Run(const Frame& frame, Team team) const override {
    const int output = frame.model.operations[run().last()].output;
    absl::InlinedVector<ImageBuffers, 2> images;
    for (const Image& image : frame.images) {
      images.push_back(frame.BuffersOf(run().first, image));
      images.back().output = frame.Destination(output, image);
    }
    ForEachPixelRange(frame.plan.geometries[run().first].input, images, team,
                      [&](const ImageBuffers& image, Interval pixels) {
                        kernels_.normalize(
                            norm_, {.a = image.input.At(pixels.first),
                                    .output = image.output.At(pixels.first),
                                    .count = norm_.channels,
                                    .rows = pixels.size(),
                                    .a_step = image.input.stride,
                                    .output_step = image.output.stride});
                      });
  }

 private:
  const BatchNorm norm_;
  const ElementKernels kernels_;
};

}  // namespace

std::unique_ptr<Step> ClaimBatchNorm(const Offer& offer, int first) {
  const auto* const dequantize =
      std::get_if<Dequantize>(&offer.model.operations[first].layer);
  if (dequantize == nullptr) return nullptr;
  std::vector<const Layer*> followers;
  for (int next = first + 1; std::ssize(followers) < BatchNorm::kMaxFollowers &&
                             offer.ContinuesAt(next);
       ++next) {
    followers.push_back(&offer.model.operations[next].layer);
  }
  const std::optional<BatchNorm> norm =
      BatchNorm::Match(*dequantize, followers);
  if (!norm) return nullptr;
  return std::make_unique<BatchNormStep>(first, *norm, offer.vectors);
}

}  // namespace qconv::cpu
