// A qconv server inside this process.

#ifndef QCONV_SERVER_SERVER_H_
#define QCONV_SERVER_SERVER_H_

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/cpu/cpu_device.h"
#include "engine/device.h"
#include "engine/opencl/opencl_device.h"
#include "engine/options.h"
#include "server/admission/call_limits.h"
#include "server/auth/security_options.h"
#include "server/repository/options.h"
#include "server/shared_memory/options.h"

namespace qconv::server {

// docs/server.md explains these under the names of their flags.
struct Options {
  // HOST:PORT, where port 0 takes a free one, or unix:PATH.
  std::string listen = "127.0.0.1:50051";
  CpuOptions cpu;
  // Unset leaves OpenCL unloaded.
  std::optional<OpenClOptions> opencl;
  bool require_device = false;
  // May be empty.
  std::string model_dir;
  // Zero is never.
  std::chrono::nanoseconds model_dir_poll{0};
  ImportOptions import;
  EngineOptions engine;
  CallLimits calls;
  SecurityOptions security;
  SharedMemoryOptions shared_memory;
  // These two are HOST:PORT, where port 0 takes a free one, or empty for off.
  std::string http_listen;
  std::string metrics_listen;
  // Zero lets connections live for good.
  std::chrono::milliseconds max_connection_age{0};
  std::chrono::milliseconds max_connection_age_grace = std::chrono::minutes(5);
  std::chrono::nanoseconds shutdown_delay{0};
};

class Server {
 public:
  // Returns once the server takes calls.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const Options& options);

  // Serves on `devices` instead of the machine's own. The first is the CPU.
  static absl::StatusOr<std::unique_ptr<Server>> StartOnDevices(
      const Options& options, std::vector<std::unique_ptr<Device>> devices);

  // Shuts down with no delay and no grace.
  virtual ~Server() = default;

  // Where it listens, with the port that was really bound.
  virtual std::string address() const = 0;
  // The same for HTTP and for metrics, or empty.
  virtual std::string http_address() const = 0;
  virtual std::string metrics_address() const = 0;

  virtual CallUsage usage() const = 0;

  // Reads `model_dir` again, in the background.
  virtual void ReloadModels() = 0;

  // Turns health to NOT_SERVING and serves on for `shutdown_delay`. Then
  // refuses new calls, gives accepted requests `grace` to finish and cancels
  // the rest.
  virtual void Shutdown(std::chrono::nanoseconds grace) = 0;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_SERVER_H_
