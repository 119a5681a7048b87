#include "engine/scheduling/device_router.h"

#include <iterator>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace qconv {
namespace {

absl::StatusOr<Route> Named(std::span<const std::unique_ptr<Device>> devices,
                            std::string_view name) {
  const std::string_view id = name == "opencl" ? "opencl:0" : name;
  for (int index = 0; index < std::ssize(devices); ++index) {
    if (devices[index]->info().id == id) return Route{.device = index};
  }
  std::string message =
      absl::StrCat("device is ", Quoted(name), "; expected \"\"");
  for (const std::unique_ptr<Device>& device : devices) {
    absl::StrAppend(&message, " or ", Quoted(device->info().id));
  }
  return absl::InvalidArgumentError(message);
}

}  // namespace

absl::StatusOr<Route> DeviceRouter::Select(std::string_view name,
                                           const ServedModel* model) const {
  if (!name.empty()) return Named(devices_, name);
  std::optional<int> best;
  std::optional<int> best_ready;
  absl::Status cause;
  for (int index = 0; index < std::ssize(devices_); ++index) {
    const Device& device = *devices_[index];
    if (!device.info().is_accelerator) continue;
    absl::Status status = device.health();
    if (model != nullptr) status.Update(model->Refusal(device, clock_.Now()));
    cause.Update(status);
    if (!status.ok()) continue;
    const auto offer = [&](std::optional<int>& choice) {
      if (!choice || loads_[index] < loads_[*choice]) choice = index;
    };
    offer(best);
    if (!device.prepares_slowly() ||
        (model != nullptr && model->prepared(device) != nullptr))
      offer(best_ready);
  }
  if (!best) return Route{.fallback_cause = std::move(cause)};
  return Route{.device = best_ready.value_or(kHostDevice),
               .may_fall_back = best_ready.has_value(),
               .unready = best == best_ready ? std::nullopt : best};
}

int DeviceRouter::Default() const {
  for (int index = 0; index < std::ssize(devices_); ++index) {
    const Device& device = *devices_[index];
    if (device.info().is_accelerator && device.health().ok()) return index;
  }
  return kHostDevice;
}

}  // namespace qconv
