// Decides which device a request runs on.

#ifndef QCONV_ENGINE_SCHEDULING_DEVICE_ROUTER_H_
#define QCONV_ENGINE_SCHEDULING_DEVICE_ROUTER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/device.h"
#include "engine/store/served_model.h"
#include "engine/support/clock.h"

namespace qconv {

// The device for requests that no accelerator can run.
inline constexpr int kHostDevice = 0;

struct Route {
  // An index into the devices.
  int device = kHostDevice;
  // Whether the request may move to the host if the device fails.
  bool may_fall_back = false;
  // Not OK if the request is on the host only because an accelerator failed.
  absl::Status fallback_cause;
  // An accelerator that would have had the request, but has yet to pack the
  // model.
  std::optional<int> unready = std::nullopt;
};

// Thread-safe.
class DeviceRouter {
 public:
  DeviceRouter(std::span<const std::unique_ptr<Device>> devices, Clock& clock)
      : devices_(devices), clock_(clock), loads_(devices.size()) {}

  // An empty `name` gets the accelerator with the fewest images among those
  // that work and have not lately refused `model`, which may be null. It passes
  // over one that would first take seconds to pack it. Failing all, it gets the
  // host.
  absl::StatusOr<Route> Select(std::string_view name,
                               const ServedModel* model) const;

  // What Select gives while every device is idle.
  int Default() const;

  // `images` is negative when they leave.
  void AddLoad(int device, int64_t images) { loads_[device] += images; }

 private:
  const std::span<const std::unique_ptr<Device>> devices_;
  Clock& clock_;
  std::vector<std::atomic<int64_t>> loads_;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_SCHEDULING_DEVICE_ROUTER_H_
