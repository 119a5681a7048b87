// The least time that a device can take over a run of a model's operations.

#ifndef QCONV_BENCH_NETWORKS_NETWORK_FLOOR_H_
#define QCONV_BENCH_NETWORKS_NETWORK_FLOOR_H_

#include <cstdint>
#include <map>
#include <utility>

#include "engine/device.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "kernels/layers/types.h"

namespace qconv::bench {

// What an OpenCL device cannot be asked for. A CPU's are measured.
struct CardPeaks {
  double int8_operations_per_second = 0;
  double bytes_per_second = 0;
};

class NetworkFloor {
 public:
  NetworkFloor(DeviceInfo device, CardPeaks card)
      : device_(std::move(device)), card_(card) {}

  // The longer of the convolutions' direct arithmetic at the peak, and of
  // moving once the weights and the tensors that enter and leave `run`. Those
  // inside it are free, since a fused kernel need not store them.
  double Seconds(const Model& model, const Plan& plan, OperationRun run,
                 int64_t batch);

 private:
  // Operations a second, or 0 if it is unknown.
  double Peak(DataType type);
  double MemorySeconds(int64_t read_bytes, int64_t written_bytes) const;

  const DeviceInfo device_;
  const CardPeaks card_;
  std::map<DataType, double> core_peaks_;
};

}  // namespace qconv::bench

#endif  // QCONV_BENCH_NETWORKS_NETWORK_FLOOR_H_
