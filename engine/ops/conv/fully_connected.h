// The operator `fully_connected`, which runs as a convolution of one tap.

#ifndef QCONV_ENGINE_OPS_CONV_FULLY_CONNECTED_H_
#define QCONV_ENGINE_OPS_CONV_FULLY_CONNECTED_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/output_spec.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/types.h"

namespace qconv {

struct FullyConnectedSpec {
  static constexpr std::string_view kName = "fully_connected";

  std::optional<TensorView> weights = std::nullopt;
  std::optional<TensorView> bias = std::nullopt;
  Activation activation = Activation::kNone;
  OutputSpec output = {};
  Rounding rounding = Rounding::kUnspecified;
  std::vector<int32_t> multipliers = {};
  std::vector<int32_t> shifts = {};
  bool wrap_sums = false;
  std::vector<double> wide_bias = {};
  DynamicQuantization dynamic_quantization = DynamicQuantization::kNone;
};

absl::StatusOr<CheckedLayer> Check(const FullyConnectedSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_CONV_FULLY_CONNECTED_H_
