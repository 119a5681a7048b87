#include "engine/cpu/steps/step.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/steps/band_step.h"
#include "engine/cpu/steps/batch_norm_step.h"
#include "engine/cpu/steps/conv_step.h"
#include "engine/cpu/steps/planes_step.h"
#include "engine/model/images.h"

namespace qconv::cpu {
namespace {

class LoneStep : public Step {
 public:
  LoneStep(int operation, const Driver& driver)
      : Step({operation, 1}), driver_(driver) {}

  ViewSupport view_support() const override { return driver_.view_support(); }
  Striping StripingFor(const Plan& plan, int stripes) const override {
    return driver_.StripingFor(plan.geometries[run().first], stripes);
  }

  void Run(const Frame& frame, Team team) const override {
    absl::InlinedVector<ImageBuffers, 2> images;
    for (const Image& image : frame.images)
      images.push_back(frame.BuffersOf(run().first, image));
    driver_.Run(frame.plan.geometries[run().first], images, team);
  }

 private:
  const Driver& driver_;
};

// The first fusion that takes the operation at `first`, longest first.
std::unique_ptr<Step> Claim(const Offer& offer, int first) {
  if (auto bands = BandStep::Claim(offer, first)) return bands;
  if (auto conv = ConvStep::Claim(offer, first)) return conv;
  if (auto planes = ClaimPlanes(offer, first)) return planes;
  if (auto norm = ClaimBatchNorm(offer, first)) return norm;
  return std::make_unique<LoneStep>(first, *offer.drivers[first]);
}

}  // namespace

bool IsAmong(int operation, std::span<const OperationRun> runs) {
  const auto run =
      std::ranges::upper_bound(runs, operation, {}, &OperationRun::end);
  return run != runs.end() && run->first <= operation;
}

std::vector<std::unique_ptr<Step>> ClaimSteps(const Offer& offer) {
  std::vector<std::unique_ptr<Step>> steps;
  for (int first = 0; first < std::ssize(offer.drivers);
       first = steps.back()->run().end()) {
    steps.push_back(Claim(offer, first));
  }
  return steps;
}

}  // namespace qconv::cpu
