// The operator `conv`, of integers or of floats.

#ifndef QCONV_ENGINE_OPS_CONV_CONV_H_
#define QCONV_ENGINE_OPS_CONV_CONV_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/sizes.h"
#include "engine/ops/window.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv {

struct ConvSpec {
  static constexpr std::string_view kName = "conv";

  std::optional<TensorView> weights;
  std::optional<TensorView> bias;
  WindowSpec window;
  int32_t groups = 0;
  bool flip_kernel = false;
  Activation activation = Activation::kNone;
  OutputSpec output;
  Rounding rounding = Rounding::kUnspecified;
  std::vector<int32_t> multipliers;
  std::vector<int32_t> shifts;
  bool wrap_sums = false;
  std::vector<double> wide_bias = {};
  DynamicQuantization dynamic_quantization = DynamicQuantization::kNone;
};

absl::StatusOr<CheckedLayer> Check(const ConvSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

// An error about a conv's fields, as one about their namesakes in `node`.
absl::Status ForNode(std::string_view node, const absl::Status& status);

// Refuses the fields that only an 8-bit input may have.
absl::Status RefuseRequantization(const ConvSpec& spec);

absl::StatusOr<Geometry> GeometryOf(const Int8Conv& layer, InputShapes inputs);
int64_t WorkOf(const Int8Conv& layer, const Geometry& geometry);

absl::StatusOr<Geometry> GeometryOf(const FloatConv& layer, InputShapes inputs);
int64_t WorkOf(const FloatConv& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_CONV_CONV_H_
