// Divides a model into the steps of one device, and prepares them.

#ifndef QCONV_ENGINE_OPENCL_EXECUTION_STEPS_H_
#define QCONV_ENGINE_OPENCL_EXECUTION_STEPS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/model/images.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/opencl/execution/kernel_step.h"
#include "engine/opencl/execution/runtime.h"
#include "engine/opencl/execution/task.h"
#include "engine/opencl/runtime/command_queue.h"

namespace qconv::opencl {

struct Step {
  Task task;
  // Null if no variant takes the operation, which then runs on the host, on the
  // reference.
  std::shared_ptr<KernelStep> kernel = nullptr;
};

// Gives each run of operations to the first variant that claims it, builds and
// passes its self-check. The weights come out of `bytes_left`.
absl::StatusOr<std::vector<Step>> PrepareSteps(
    Runtime& runtime, const std::shared_ptr<const Model>& model,
    std::atomic<int64_t>& bytes_left);

// One kernel for the steps [first_step, end_step).
struct Block {
  size_t first_step = 0;
  size_t end_step = 0;
  std::shared_ptr<KernelStep> kernel = nullptr;
};

// Those that variants claim and that work, in order and without overlap.
std::vector<Block> PrepareBlocks(Runtime& runtime,
                                 const std::shared_ptr<const Model>& model,
                                 std::span<const Step> steps,
                                 std::atomic<int64_t>& bytes_left);

// Runs a step without a kernel, once the queue has finished. `tensors` are as
// Task::values.
absl::Status RunOnHost(const Task& task, const Plan& plan,
                       std::span<const Image> images,
                       std::span<const cl_mem> tensors, CommandQueue& queue);

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_EXECUTION_STEPS_H_
