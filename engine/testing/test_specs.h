// Small specs and a matcher that the tests of this folder share.

#ifndef QCONV_ENGINE_TESTING_TEST_SPECS_H_
#define QCONV_ENGINE_TESTING_TEST_SPECS_H_

#include <cstdint>
#include <cstring>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/status_macros.h"
#include "engine/graph/spec.h"
#include "engine/model/model.h"
#include "engine/model/reference_run.h"
#include "engine/ops/conv/conv.h"
#include "engine/ops/operators.h"
#include "engine/tensor/tensor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/layers/types.h"

namespace qconv::testing {

// Matchers of an absl::Status and a part of its message.
MATCHER_P(IsInvalid, text, "") {
  return absl::IsInvalidArgument(arg) &&
         arg.message().find(text) != std::string_view::npos;
}
MATCHER_P(IsPastLimit, text, "") {
  return absl::IsResourceExhausted(arg) &&
         arg.message().find(text) != std::string_view::npos;
}

inline TensorInfo Info(std::vector<int64_t> shape,
                       Layout layout = Layout::kNhwc,
                       DataType type = DataType::kInt8) {
  TensorInfo info;
  info.data_type = type;
  info.shape = std::move(shape);
  info.layout = layout;
  return info;
}

inline TensorInfo Named(std::string name, TensorInfo info) {
  info.name = std::move(name);
  return info;
}

// The output of `layer`, on the reference.
inline absl::StatusOr<OwnedTensor> RunLayer(LayerSpec layer,
                                            const TensorView& input) {
  QCONV_ASSIGN_OR_RETURN(
      const Model model,
      Model::Create(SingleLayerModel(input.info, std::move(layer)), {}));
  QCONV_ASSIGN_OR_RETURN(auto outputs, RunReference(model, {input}));
  return std::move(outputs.front());
}

// The same for a layer of two inputs, which have fixed sizes.
inline absl::StatusOr<OwnedTensor> RunLayer(LayerSpec layer,
                                            const TensorView& first,
                                            const TensorView& second) {
  const ModelSpec spec = {{Named("a", first.info), Named("b", second.info)},
                          {{"", {"a", "b"}, "y", std::move(layer)}},
                          {"y"}};
  QCONV_ASSIGN_OR_RETURN(const Model model, Model::Create(spec, {}));
  QCONV_ASSIGN_OR_RETURN(auto outputs, RunReference(model, {first, second}));
  return std::move(outputs.front());
}

template <typename T>
std::vector<T> ValuesOf(const absl::StatusOr<OwnedTensor>& tensor) {
  const std::vector<uint8_t>& data = tensor.value().data;
  std::vector<T> values(data.size() / sizeof(T));
  std::memcpy(values.data(), data.data(), data.size());
  return values;
}

// Owns the bytes of the tensors that it makes.
class SpecTest : public ::testing::Test {
 protected:
  TensorView Tensor(TensorInfo info, std::vector<uint8_t> bytes) {
    return {std::move(info), storage_.emplace_back(std::move(bytes))};
  }

  TensorView Filled(const TensorInfo& info, uint8_t byte = 1) {
    return Tensor(info, std::vector<uint8_t>(ByteSize(info), byte));
  }

  // A FLOAT32 tensor.
  TensorView Floats(std::vector<int64_t> shape, Layout layout,
                    const std::vector<float>& values) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(values.data());
    return Tensor(Info(std::move(shape), layout, DataType::kFloat32),
                  {bytes, bytes + values.size() * sizeof(float)});
  }

  // Every weight is `weight`.
  ConvSpec Conv(int outputs, int side, int inputs, uint8_t weight = 1) {
    ConvSpec conv;
    conv.weights =
        Filled(Info({outputs, side, side, inputs}, Layout::kOhwi), weight);
    return conv;
  }

  // A node named after its output.
  static NodeSpec Node(const std::string& input, const std::string& output,
                       LayerSpec layer) {
    return {output, {input}, output, std::move(layer)};
  }

 private:
  std::deque<std::vector<uint8_t>> storage_;
};

}  // namespace qconv::testing

#endif  // QCONV_ENGINE_TESTING_TEST_SPECS_H_
