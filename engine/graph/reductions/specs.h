// The nodes of reductions.proto as a client wrote them.

#ifndef QCONV_ENGINE_GRAPH_REDUCTIONS_SPECS_H_
#define QCONV_ENGINE_GRAPH_REDUCTIONS_SPECS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/graph/layer_specs.h"
#include "engine/graph/tensor.h"
#include "kernels/types.h"

namespace qconv {

struct MaxPoolSpec {
  std::vector<int32_t> kernel = {};
  WindowSpec window = {};
  bool ceil_mode = false;
  Activation activation = Activation::kNone;
};

struct AveragePoolSpec {
  std::vector<int32_t> kernel = {};
  WindowSpec window = {};
  bool ceil_mode = false;
  Activation activation = Activation::kNone;
  bool count_padding = false;
  OutputSpec output = {};
  Arithmetic arithmetic = Arithmetic::kUnspecified;
};

struct MeanSpec {
  std::vector<int32_t> axes = {};
  bool keep_axes = false;
  OutputSpec output = {};
  Arithmetic arithmetic = Arithmetic::kUnspecified;
};

struct FullyConnectedSpec {
  std::optional<TensorView> weights = std::nullopt;
  std::optional<TensorView> bias = std::nullopt;
  Activation activation = Activation::kNone;
  OutputSpec output = {};
  Rounding rounding = Rounding::kUnspecified;
  std::vector<int32_t> multipliers = {};
  std::vector<int32_t> shifts = {};
  bool wrap_sums = false;
  std::vector<double> wide_bias = {};
};

struct SoftmaxSpec {
  std::optional<float> beta = std::nullopt;
  OutputSpec output = {};
  Arithmetic arithmetic = Arithmetic::kUnspecified;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_GRAPH_REDUCTIONS_SPECS_H_
