// Random inputs for one task, on which its kernels are checked and timed.

#ifndef QCONV_ENGINE_OPENCL_EXECUTION_RANDOM_INPUTS_H_
#define QCONV_ENGINE_OPENCL_EXECUTION_RANDOM_INPUTS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/opencl/execution/task.h"
#include "kernels/layers/types.h"

namespace qconv::opencl {

class RandomInputs {
 public:
  // `geometries` are per operation of `task`, which must outlive this.
  RandomInputs(const Task& task, std::span<const Geometry> geometries,
               int64_t batch);

  // Two images with borders, small enough for the reference to be quick. Fails
  // if the layers allow no small size.
  static absl::StatusOr<RandomInputs> ForSelfCheck(const Task& task);

  std::span<const Geometry> geometries() const { return geometries_; }
  int64_t batch() const { return batch_; }
  // Per input of the task, the whole batch.
  const std::vector<std::vector<uint8_t>>& tensors() const { return tensors_; }
  // Each image's Image::index.
  const std::vector<int32_t>& indices() const { return indices_; }
  // Per Task::written, of the whole batch.
  const std::vector<int64_t>& output_bytes() const { return output_bytes_; }

  // These two say where `output` differs, which has those one after another.
  absl::Status Compare(std::span<const uint8_t> expected,
                       std::span<const uint8_t> output) const;
  absl::Status CompareWithReference(std::span<const uint8_t> output) const;

 private:
  const Task& task_;
  std::vector<Geometry> geometries_;
  int64_t batch_;
  std::vector<int64_t> output_bytes_;
  std::vector<std::vector<uint8_t>> tensors_;
  std::vector<int32_t> indices_;
};

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_EXECUTION_RANDOM_INPUTS_H_
