// Runs a model's steps on a device.

#ifndef QCONV_ENGINE_OPENCL_EXECUTION_OPENCL_MODEL_H_
#define QCONV_ENGINE_OPENCL_EXECUTION_OPENCL_MODEL_H_

#include <memory>

#include "absl/status/statusor.h"
#include "engine/opencl/execution/runtime.h"
#include "engine/opencl/execution/tuner.h"
#include "engine/opencl/opencl_device.h"

namespace qconv::opencl {

// `runtime` and `tuner` must outlive the result.
absl::StatusOr<std::unique_ptr<OpenClModel>> PrepareModel(
    std::shared_ptr<const Model> model, const Limits& limits, Runtime& runtime,
    Tuner& tuner);

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_EXECUTION_OPENCL_MODEL_H_
