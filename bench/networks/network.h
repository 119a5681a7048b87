// A model file on one device, with random inputs and verified outputs.

#ifndef QCONV_BENCH_NETWORKS_NETWORK_H_
#define QCONV_BENCH_NETWORKS_NETWORK_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "bench/engine_run.h"
#include "engine/device.h"
#include "engine/model/model.h"
#include "engine/model/reference_run.h"
#include "engine/opencl/opencl_device.h"
#include "engine/tensor/tensor.h"

namespace qconv::bench {

struct NetworkOptions {
  // The height and width of an input that leaves them open.
  int64_t side = 0;
  // Whether the first image is also compared with the reference, which is slow.
  bool verify_by_reference = false;
  // Whether an OpenCL device times its tiles for each batch size.
  bool tune = false;
};

// The median and the range of several times, in seconds.
struct Timing {
  double median = 0;
  double least = 0;
  double most = 0;
};

class Network {
 public:
  // `device` must outlive the result.
  static absl::StatusOr<std::unique_ptr<Network>> Open(
      const std::string& path, Device& device, const NetworkOptions& options);

  // The run of `batch` images, which is made and verified on first use. A
  // larger batch begins with the images of a smaller one.
  absl::StatusOr<ModelRun*> Load(int batch);

  // Of Execute, copies included. It runs for about `seconds`, and the last
  // outputs are verified.
  absl::StatusOr<Timing> Time(int batch, double seconds);

  // The same by an OpenCL device's clock, without copies.
  absl::StatusOr<Timing> TimeOnDevice(int batch, double seconds);

  const Model& model() const { return *model_; }
  bool is_opencl() const { return opencl() != nullptr; }
  // Whether the outputs' bytes are defined, as a float convolution's are not.
  bool is_exact() const;

 private:
  struct Batch {
    std::vector<OwnedTensor> inputs;
    std::vector<OwnedTensor> expected;
    std::unique_ptr<ModelRun> run;
  };

  Network(Device& device, const NetworkOptions& options)
      : device_(device), options_(options) {}

  OpenClModel* opencl() const;
  absl::StatusOr<std::vector<OwnedTensor>> RunOnCpu(
      const std::vector<TensorView>& inputs) const;
  absl::Status VerifyByReference();
  absl::Status Verify(const ModelRun& run,
                      const std::vector<OwnedTensor>& expected,
                      const std::string& source) const;

  Device& device_;
  const NetworkOptions options_;
  std::shared_ptr<const Model> model_;
  std::unique_ptr<PreparedModel> prepared_;
  std::map<int, Batch> batches_;
};

}  // namespace qconv::bench

#endif  // QCONV_BENCH_NETWORKS_NETWORK_H_
