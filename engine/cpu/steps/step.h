// A run of operations that the CPU computes as one. To add a fusion, write a
// function that claims its operations, and list it in step.cc.

#ifndef QCONV_ENGINE_CPU_STEPS_STEP_H_
#define QCONV_ENGINE_CPU_STEPS_STEP_H_

#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <vector>

#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/steps/frame.h"
#include "engine/cpu/threads/workers.h"
#include "engine/graph/dataflow.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/model/views.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {

struct Offer;

// Whether `operation` is in one of `runs`, which are in order.
bool IsAmong(int operation, std::span<const OperationRun> runs);

class Step {
 public:
  explicit Step(OperationRun run) : run_(run) {}
  virtual ~Step() = default;

  OperationRun run() const { return run_; }

  // Whether the step's inputs, and its output, may be views.
  virtual ViewSupport view_support() const = 0;
  // As Driver::StripingFor.
  virtual Striping StripingFor(const Plan& /*plan*/, int /*stripes*/) const {
    return Striping::kNone;
  }
  // Called once, when it is known which operations are `striped`.
  virtual void PlanPrefetches(const Offer& /*offer*/,
                              std::span<const OperationRun> /*striped*/) {}
  virtual void Run(const Frame& frame, Team team) const = 0;

 private:
  OperationRun run_;
};

// What a fusion may look at. The steps that it makes borrow the drivers.
struct Offer {
  // Whether the operation at `index` is the only reader of the one before it.
  bool ContinuesAt(int index) const {
    return index < std::ssize(drivers) &&
           flow.SoleReader(model.operations[index - 1].output) == index;
  }

  // Whether an output of `height` rows may be divided into stripes.
  bool HasStripes(int64_t height) const {
    return is_lone_image && threads > 1 && height >= 2 * int64_t{threads};
  }

  const Model& model;
  const Dataflow& flow;
  const Plan& plan;
  // Per Model::operations.
  std::span<const std::unique_ptr<Driver>> drivers;
  // The size of the team that will run the steps.
  int threads = 1;
  // Several images are better divided among the threads as they come.
  bool is_lone_image = false;
  VectorSet vectors = VectorSet::kPortable;
};

// Covers the model's operations, in order.
std::vector<std::unique_ptr<Step>> ClaimSteps(const Offer& offer);

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_STEPS_STEP_H_
