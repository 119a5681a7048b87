// A convolution and the elementwise operations that follow it, which run on
// each piece of its output in place.

#ifndef QCONV_ENGINE_CPU_STEPS_CONV_STEP_H_
#define QCONV_ENGINE_CPU_STEPS_CONV_STEP_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/cpu/conv/axis.h"
#include "engine/cpu/drivers/convolution.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/steps/frame.h"
#include "engine/cpu/steps/step.h"
#include "engine/cpu/threads/workers.h"
#include "engine/model/images.h"
#include "engine/model/views.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {

class ConvStep : public Step {
 public:
  // Null unless the operation at `first` is a convolution.
  static std::unique_ptr<ConvStep> Claim(const Offer& offer, int first);

  ConvStep(int first, const ConvDriver& conv,
           std::vector<const Follower*> followers);

  const ConvDriver& conv() const { return conv_; }

  ViewSupport view_support() const override { return conv_.view_support(); }
  Striping StripingFor(const Plan& plan, int stripes) const override {
    return conv_.StripingFor(plan.geometries[run().first], stripes);
  }
  void PlanPrefetches(const Offer& offer,
                      std::span<const OperationRun> striped) override;
  void Run(const Frame& frame, Team team) const override;

  // Computes ConvDriver::BandOf `rows`, with the followers.
  void RunRows(const Frame& frame, const Image& image, Interval rows,
               InputPixels input, OutputPixels output, Team team,
               std::span<LaterWeights> later_weights = {}) const;

 private:
  void RunStripe(const Frame& frame, Team team) const;

  // Returns the convolution's buffers, and fills `followers` with those that
  // they link to. `output` starts at `first_row`.
  ImageBuffers Link(const Frame& frame, const Image& image, int64_t first_row,
                    OutputPixels output,
                    std::span<ImageBuffers> followers) const;

  const ConvDriver& conv_;
  const std::vector<const Follower*> followers_;
  // Empty, or one for each of the threads that it was claimed for.
  std::vector<LaterWeights> later_weights_;
};

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_STEPS_CONV_STEP_H_
