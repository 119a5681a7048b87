#include "bench/workers/devices.h"

#include <memory>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"

namespace qconv::bench {

absl::StatusOr<std::unique_ptr<OpenClDevice>> OpenOpenClDevice(
    std::string_view id, const OpenClOptions& options) {
  QCONV_ASSIGN_OR_RETURN(auto devices, CreateOpenClDevices(options));
  for (std::unique_ptr<OpenClDevice>& device : devices) {
    if (id == "opencl" || device->info().id == id) return std::move(device);
  }
  return absl::NotFoundError(
      absl::StrCat("--device: got ", Quoted(id),
                   ", expected opencl:0 to opencl:", devices.size() - 1));
}

absl::Status CheckNoFallback(const Device& device) {
  if (device.kernel_fallbacks() == 0) return absl::OkStatus();
  return absl::InternalError(
      "a variant failed, and a slower one took its place");
}

}  // namespace qconv::bench
