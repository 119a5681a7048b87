// The distinct requests of a load test, with the replies that they must get.

#ifndef QCONV_CLIENT_LOAD_WORKLOAD_H_
#define QCONV_CLIENT_LOAD_WORKLOAD_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/load/models.h"
#include "engine/model/reference_run.h"
#include "qconv/v1/conv_service.pb.h"
#include "qconv/v1/model.pb.h"

namespace qconv::load {

using Tensors = google::protobuf::RepeatedPtrField<v1::Tensor>;

struct InputOptions {
  // Images in a request, where the model leaves that open.
  int64_t batch = 1;
  // Distinct inputs for each model, at most.
  int64_t samples = 4;
  // Draws each open height and width from half of the model's to all of it.
  bool vary_shapes = false;
  // Instead of random values: a tensor for each of the model's inputs, which is
  // cut into requests along its first axis.
  std::vector<v1::Tensor> real = {};
  bool verify = false;
};

struct Sample {
  // An index into Workload::models.
  int model = 0;
  Tensors inputs;
  // Enough for each output. Empty if only a run tells their sizes.
  std::vector<int64_t> output_bytes;
  // Two to a multiply-add.
  double operations = 0;
  // Empty unless replies are verified.
  std::vector<OwnedTensor> expected;
  bool needs_tolerance = false;

  // An error that says how `outputs` differ from those expected, if any are.
  // With `places`, their bytes are there.
  absl::Status Verify(const Tensors& outputs,
                      std::span<const std::span<uint8_t>> places = {}) const;
};

struct Workload {
  // Checks the models and their inputs, and runs the reference if asked to.
  static absl::StatusOr<Workload> Create(std::vector<WeightedModel> models,
                                         const InputOptions& options,
                                         Random& random);

  // For a model that only a server holds. Its operations are not known, and its
  // replies cannot be verified. `height` and `width` are as in WeightedModel.
  static absl::StatusOr<Workload> ForHeldModel(const v1::ModelInfo& model,
                                               int64_t height, int64_t width,
                                               const InputOptions& options,
                                               Random& random);

  // The endless sequence of requests.
  const Sample& At(int64_t index) const {
    return samples[order[index % std::ssize(order)]];
  }

  std::vector<v1::Model> models;
  // Those of one model are together.
  std::vector<Sample> samples;
  // Indices into `samples`, shuffled, each as often as its model's weight.
  std::vector<int> order;
};

}  // namespace qconv::load

#endif  // QCONV_CLIENT_LOAD_WORKLOAD_H_
