// Makes devices from any OpenCL functions and variants, so that tests can give
// faulty ones.

#ifndef QCONV_ENGINE_OPENCL_DEVICE_FACTORY_H_
#define QCONV_ENGINE_OPENCL_DEVICE_FACTORY_H_

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/opencl/opencl_device.h"
#include "engine/opencl/runtime/api.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {

// `variants` are best first.
absl::StatusOr<std::vector<std::unique_ptr<OpenClDevice>>> CreateDevices(
    const OpenClOptions& options, const Api& api,
    std::span<const Variant> variants);

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_DEVICE_FACTORY_H_
