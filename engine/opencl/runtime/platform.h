// Finds the machine's OpenCL devices and gives each a context.

#ifndef QCONV_ENGINE_OPENCL_RUNTIME_PLATFORM_H_
#define QCONV_ENGINE_OPENCL_RUNTIME_PLATFORM_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/opencl/runtime/api.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {

// One device, and what it says of itself.
struct Context {
  Api api;
  cl_device_id device = nullptr;
  Handle<cl_context> handle;

  std::string name;
  // Such as "OpenCL 3.0 CUDA".
  std::string version;
  // Changes with whatever may change a built program: platform, device, driver.
  std::string identity;
  DeviceTraits traits;
  int64_t memory_bytes = 0;
  int64_t max_allocation_bytes = 0;

  // Unless it is a GPU: the only queue that may have unfinished launches.
  mutable std::mutex launch_mutex;
  mutable cl_command_queue launching_queue = nullptr;
};

// GPUs first. A device that does not open is logged and left out, and if none
// is left the error says why.
absl::StatusOr<std::vector<std::unique_ptr<Context>>> OpenContexts(
    const Api& api);

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_RUNTIME_PLATFORM_H_
