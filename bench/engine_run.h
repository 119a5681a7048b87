// A model, or one layer, on one of our devices, as the server would run it.

#ifndef QCONV_BENCH_ENGINE_RUN_H_
#define QCONV_BENCH_ENGINE_RUN_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "bench/problem.h"
#include "bench/race.h"
#include "engine/device.h"
#include "kernels/cpu/aligned_buffer.h"

namespace qconv::bench {

// Far above a server's, so that any batch that fits in memory can be timed.
inline constexpr Limits kLimits = {.output_bytes = int64_t{4} << 30,
                                   .multiply_adds = int64_t{1} << 50};

// One request's tensors, bound to a prepared model.
class ModelRun {
 public:
  // Runs once. The model, in both forms, and the bytes of `inputs` must outlive
  // the result.
  static absl::StatusOr<std::unique_ptr<ModelRun>> Create(
      const Model& model, PreparedModel& prepared,
      std::vector<TensorView> inputs);

  absl::Status Run();

  // Runs once, and returns what the device recorded of each step.
  absl::StatusOr<std::vector<KernelTime>> TimeSteps();

  // So that a later run cannot pass on what an earlier one wrote.
  void ClearOutputs();

  const std::vector<TensorView>& inputs() const { return inputs_; }
  const std::vector<TensorView>& outputs() const { return outputs_; }
  // The one that did most of the arithmetic.
  const std::string& kernel() const { return kernel_; }
  const Plan& plan() const { return plan_; }
  std::span<const Image> images() const { return images_->images(); }

 private:
  ModelRun(const Model& model, PreparedModel& prepared)
      : model_(model), prepared_(prepared) {}

  absl::Status Execute(RequestImages& images);

  const Model& model_;
  PreparedModel& prepared_;
  Plan plan_;
  std::vector<TensorView> inputs_;
  std::deque<cpu::AlignedBuffer> buffers_;
  std::vector<std::span<uint8_t>> destinations_;
  std::vector<TensorView> outputs_;
  std::optional<RequestImages> images_;
  std::string kernel_;
};

class EngineRun : public LayerRun {
 public:
  // Packs the weights and runs once. `problem` must outlive the result.
  static absl::StatusOr<std::unique_ptr<EngineRun>> Create(
      const Problem& problem, Device& device);

  void Run() override;

  // Compares the first image's output with the reference's, which is slow to
  // compute and is kept in `expected` for other batch sizes.
  absl::Status Verify(std::vector<uint8_t>& expected) const;

  std::span<const uint8_t> output() const override {
    return run_->outputs().front().data;
  }
  const std::string& kernel() const { return run_->kernel(); }
  PreparedModel& prepared() { return *prepared_; }
  const Plan& plan() const { return run_->plan(); }
  std::span<const Image> images() const { return run_->images(); }

 private:
  explicit EngineRun(const Problem& problem) : problem_(problem) {}

  const Problem& problem_;
  std::shared_ptr<const Model> model_;
  std::unique_ptr<PreparedModel> prepared_;
  std::unique_ptr<ModelRun> run_;
};

// Whether two outputs of `type` differ by no more than the order of a float sum
// can cause, or else by at most `steps` in each element.
bool OutputsAgree(std::span<const uint8_t> a, std::span<const uint8_t> b,
                  DataType type, int steps);

}  // namespace qconv::bench

#endif  // QCONV_BENCH_ENGINE_RUN_H_
