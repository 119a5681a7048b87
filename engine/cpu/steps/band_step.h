// A chain of convolutions, run depth first. A thread takes a band of rows
// through all of them, so that the tensors between them never leave its cache,
// and no thread waits for another until the chain ends.

#ifndef QCONV_ENGINE_CPU_STEPS_BAND_STEP_H_
#define QCONV_ENGINE_CPU_STEPS_BAND_STEP_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/cpu/conv/axis.h"
#include "engine/cpu/steps/conv_step.h"
#include "engine/cpu/steps/frame.h"
#include "engine/cpu/steps/step.h"
#include "engine/cpu/threads/workers.h"
#include "engine/model/images.h"
#include "engine/model/views.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {

class BandStep : public Step {
 public:
  // Null unless a chain starts at `first` whose inner tensors are large, and
  // whose weights are small enough to be read again for each band.
  static std::unique_ptr<BandStep> Claim(const Offer& offer, int first);

  // Each band has `band_rows` rows of the last stage's output.
  BandStep(std::vector<std::unique_ptr<ConvStep>> stages, int64_t band_rows);

  ViewSupport view_support() const override {
    return {stages_.front()->view_support().reads,
            stages_.back()->view_support().writes};
  }
  // It always divides the rows among the threads.
  Striping StripingFor(const Plan& /*plan*/, int /*stripes*/) const override {
    return Striping::kReadsAnyRows;
  }
  void Run(const Frame& frame, Team team) const override;

 private:
  void RunPart(const Frame& frame, const Image& image, Interval rows,
               Scratch& scratch) const;

  const std::vector<std::unique_ptr<ConvStep>> stages_;
  const int64_t band_rows_;
};

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_STEPS_BAND_STEP_H_
