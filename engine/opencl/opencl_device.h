// The OpenCL devices, for the server, tests and benchmarks. docs/opencl.md
// and docs/opencl-kernels.md describe them.

#ifndef QCONV_ENGINE_OPENCL_OPENCL_DEVICE_H_
#define QCONV_ENGINE_OPENCL_OPENCL_DEVICE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/device.h"
#include "engine/model/images.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/tensor/limits.h"

namespace qconv {

struct OpenClOptions {
  // Keeps built programs and the tuner's choices. Empty keeps none on disk.
  std::string cache_dir;
  int64_t cache_bytes = int64_t{1} << 30;
  // For weights and tensors, on each device. 0 is three quarters of its memory.
  int64_t memory_bytes = 0;
  // Whether tiles are timed in the background for the sizes that requests have.
  bool tune = false;

  // The rest is for tests and benchmarks.

  // The only variant that convolutions may use, so that Prepare fails if it
  // does not take one. Other operations try it first. Empty allows all.
  std::string variant;
  // The tile that every operation uses, modulo its number of tiles.
  std::optional<int> tile;
  // Whether the chain kernel takes every step that it can, or none. By default
  // it takes those that it is faster for, unless a variant or a tile is set.
  std::optional<bool> chains;
  bool skip_self_check = false;
  // Whether a batch's buffers are filled with poison before it runs, and a
  // write just past an output is an error.
  bool poison_buffers = false;
};

struct TileTiming {
  std::string kernel;
  // Of one run, or why the tile did not build or gave another result.
  absl::StatusOr<double> seconds;
};

// Its methods are thread-safe. Those here fail if the images do not fit on the
// device at once.
class OpenClModel : public PreparedModel {
 public:
  // Per step, the kernel that `batch` images get.
  virtual std::vector<std::string> KernelNames(const Plan& plan,
                                               int64_t batch) = 0;

  // The seconds that one run takes without transfers or the cost of launching:
  // `repeats` runs are queued behind a spinning kernel, between two events. It
  // uploads the inputs and leaves the outputs unwritten.
  virtual absl::StatusOr<double> TimeOnDevice(const Plan& plan,
                                              std::span<const Image> images,
                                              int repeats) = 0;

  // Builds, verifies and times every tile of each step, on random inputs
  // of the size of `images`. The fastest serve that size from then on. The
  // result is per step, then per tile.
  virtual absl::StatusOr<std::vector<std::vector<TileTiming>>> Tune(
      const Plan& plan, std::span<const Image> images) = 0;
};

// info().kernels names the variants that it can run, best first, and
// info().is_accelerator tells a GPU from POCL.
class OpenClDevice : public Device {
 public:
  virtual absl::StatusOr<std::unique_ptr<OpenClModel>> PrepareOpenCl(
      std::shared_ptr<const Model> model, const Limits& limits) = 0;

  absl::StatusOr<std::unique_ptr<PreparedModel>> Prepare(
      std::shared_ptr<const Model> model, const Limits& limits) final {
    return PrepareOpenCl(std::move(model), limits);
  }
};

// Every device of every platform, GPUs first, as opencl:0 and so on. If there
// is none, the error says why.
absl::StatusOr<std::vector<std::unique_ptr<OpenClDevice>>> CreateOpenClDevices(
    const OpenClOptions& options);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPENCL_OPENCL_DEVICE_H_
