// What one step of an OpenCL device computes.

#ifndef QCONV_ENGINE_OPENCL_EXECUTION_TASK_H_
#define QCONV_ENGINE_OPENCL_EXECUTION_TASK_H_

#include <cstddef>
#include <span>
#include <vector>

#include "engine/graph/dataflow.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/types.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {

// A run of operations, each of which reads the one before it.
class Task {
 public:
  // `model` must outlive the task.
  Task(const Model& model, OperationRun run, const Dataflow& flow);

  const Model& model() const { return *model_; }
  OperationRun run() const { return run_; }
  std::span<const Operation> operations() const {
    return std::span(model_->operations).subspan(run_.first, run_.count);
  }
  const Operation& first() const { return operations().front(); }
  int output() const { return operations().back().output; }

  // The values that its kernel takes: the inputs from outside the task, in the
  // order of the operations, and then written().
  std::span<const int> values() const { return values_; }

  // The inner values that are needed elsewhere too, and then the output.
  std::span<const int> written() const { return values().subspan(inputs_); }
  bool Writes(int value) const;

  // The operations after the first, as Lowering::Claim takes them.
  std::vector<Follower> Followers() const;

  // The task's part of `plan`'s geometries.
  std::span<const Geometry> GeometriesIn(const Plan& plan) const {
    return std::span(plan.geometries).subspan(run_.first, run_.count);
  }

 private:
  const Model* model_;
  OperationRun run_;
  std::vector<int> values_;
  size_t inputs_ = 0;
};

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_EXECUTION_TASK_H_
