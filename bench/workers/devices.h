// The device that a benchmark's --device names.

#ifndef QCONV_BENCH_WORKERS_DEVICES_H_
#define QCONV_BENCH_WORKERS_DEVICES_H_

#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/device.h"
#include "engine/opencl/opencl_device.h"

namespace qconv::bench {

// `id` is "opencl:N", or "opencl" for the first.
absl::StatusOr<std::unique_ptr<OpenClDevice>> OpenOpenClDevice(
    std::string_view id, const OpenClOptions& options);

// Fails after any fallback, since the times would be those of another kernel.
absl::Status CheckNoFallback(const Device& device);

}  // namespace qconv::bench

#endif  // QCONV_BENCH_WORKERS_DEVICES_H_
