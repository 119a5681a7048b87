// What the engine needs of a processor.

#ifndef QCONV_ENGINE_DEVICE_H_
#define QCONV_ENGINE_DEVICE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/model/images.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/tensor/limits.h"

namespace qconv {

struct DeviceInfo {
  // What a request names it by: "cpu" or "opencl:N".
  std::string id;
  // The maker's name for it.
  std::string name;
  std::string instruction_set;
  // Threads, or compute units.
  int parallelism = 1;
  std::vector<std::string> kernels;
  // Whether it is a GPU, which requests that name no device then get.
  bool is_accelerator = false;
};

// Whether so many images are faster with a thread each, though some threads
// idle. Threads that share images reach three quarters of the rate of streams.
inline bool FillsStreams(int64_t images, int64_t threads) {
  return 4 * images > 3 * threads;
}

// A model with its weights packed for one device, which must outlive it.
class PreparedModel {
 public:
  virtual ~PreparedModel() = default;

  // The memory that it holds.
  virtual int64_t size_bytes() const = 0;

  // Computes every image's outputs and returns the name of the kernel that did
  // most of the arithmetic. A device runs up to its
  // `concurrent_batches` at once.
  virtual absl::StatusOr<std::string> Execute(
      const Plan& plan, std::span<const Image> images) = 0;

  // Whether a loaded device computes such images fastest in streams. Quick.
  virtual bool SuitsStreams(const Plan& /*plan*/) const { return false; }

  // As Execute, but on the calling thread alone. In place of a batch, a device
  // runs up to its `streams` of these at once, all of one priority.
  virtual absl::StatusOr<std::string> ExecuteAsStream(
      const Plan& plan, std::span<const Image> images) {
    return Execute(plan, images);
  }
};

class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;

  // How many batches it may be given at once, each from a thread of its own.
  virtual int concurrent_batches() const { return 1; }

  // How many threads may call ExecuteAsStream at once. One means none.
  virtual int streams() const { return 1; }

  // Whether it also takes a batch of a higher priority than those, and pauses
  // them meanwhile.
  virtual bool preempts() const { return false; }

  // About the fewest images in a batch at which it is fastest.
  virtual int64_t best_batch_size() const { return 32; }

  // How many models are worth preparing at once. More than one, so that a large
  // model does not hold up a small one; few, since they take cores from
  // batches.
  virtual int preparers() const { return 2; }

  // Whether Prepare takes seconds, so that the host should serve meanwhile.
  virtual bool prepares_slowly() const { return false; }

  // Makes Prepare give up soon, now and from now on.
  virtual void StopPreparing() {}

  // How often a kernel has failed to build or to pass its self-check, so that a
  // slower one was tried.
  virtual int64_t kernel_fallbacks() const { return 0; }

  // OK, or why it can run nothing any more.
  virtual absl::Status health() const { return absl::OkStatus(); }

  // Packs the weights, unless that would pass `limits`. Slow, and safe to call
  // from any thread while batches run.
  virtual absl::StatusOr<std::unique_ptr<PreparedModel>> Prepare(
      std::shared_ptr<const Model> model, const Limits& limits) = 0;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_DEVICE_H_
