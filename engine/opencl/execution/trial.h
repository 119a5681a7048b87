// A RandomInputs on the device, for a kernel to run on.

#ifndef QCONV_ENGINE_OPENCL_EXECUTION_TRIAL_H_
#define QCONV_ENGINE_OPENCL_EXECUTION_TRIAL_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/opencl/execution/random_inputs.h"
#include "engine/opencl/execution/runtime.h"

namespace qconv::opencl {

// Its functions take the utility queue.
struct Trial {
  static absl::StatusOr<Trial> Upload(Runtime& runtime,
                                      const RandomInputs& inputs);

  // What the kernel that `enqueue` launches writes, one output after another.
  absl::StatusOr<std::vector<uint8_t>> Output(
      Runtime& runtime,
      absl::FunctionRef<absl::Status(CommandQueue&)> enqueue) const;

  // The tensors, and then the indices.
  MemoryPool::Loan loan;
  // The inputs, and then the outputs.
  std::vector<cl_mem> tensors;
  cl_mem indices = nullptr;
  std::vector<int64_t> output_bytes;
};

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_EXECUTION_TRIAL_H_
