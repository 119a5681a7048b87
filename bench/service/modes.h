// The service benchmark's modes. docs/benchmarks.md has their methods.

#ifndef QCONV_BENCH_SERVICE_MODES_H_
#define QCONV_BENCH_SERVICE_MODES_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "google/protobuf/duration.pb.h"
#include "tests/client/server_process.h"

namespace qconv::bench {

// Starts servers, each in a process and at an address of its own.
class Launcher {
 public:
  // `folder` is private, and holds the sockets.
  explicit Launcher(std::filesystem::path folder)
      : folder_(std::move(folder)) {}

  // A qconv_server that takes shared memory.
  std::unique_ptr<ServerProcess> Server(std::vector<std::string> flags);
  // This program, in ServeEcho.
  std::unique_ptr<ServerProcess> Echo();

  // Where the kernels that one process builds are kept for the next.
  std::string OpenClCache() const;

 private:
  std::string NextAddress();

  const std::filesystem::path folder_;
  int count_ = 0;
};

// A lone Run beside a bare echo, and the memory that a large one takes.
absl::Status PrintOverhead(Launcher& launcher);
// Answers Run with its input, until the process is killed.
absl::Status ServeEcho(const std::string& address);

// A model served to many streams, with batching and without.
absl::Status PrintBatching(Launcher& launcher, const std::string& device_id);

// Each layer of the workload as a model of its own.
absl::Status PrintLayers(Launcher& launcher, const std::string& device);

std::string RandomBytes(int64_t size, int seed);

inline double Seconds(const google::protobuf::Duration& time) {
  return static_cast<double>(time.seconds()) + 1e-9 * time.nanos();
}

}  // namespace qconv::bench

#endif  // QCONV_BENCH_SERVICE_MODES_H_
