// The operator `binary_conv`.

#ifndef QCONV_ENGINE_OPS_CONV_BINARY_CONV_H_
#define QCONV_ENGINE_OPS_CONV_BINARY_CONV_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/sizes.h"
#include "engine/ops/window.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv {

struct BinaryConvSpec {
  static constexpr std::string_view kName = "binary_conv";

  std::optional<TensorView> weights;
  WindowSpec window;
  int32_t groups = 0;
  PadMode pad_mode = PadMode::kUnspecified;
  bool zero_is_positive = false;
  std::vector<float> scales;
  std::vector<float> offsets;
  OutputSpec output;
};

// The layer reads BIT: GraphLowering binarizes an `input` of another type.
absl::StatusOr<CheckedLayer> Check(const BinaryConvSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const BinaryConv& layer,
                                    InputShapes inputs);
int64_t WorkOf(const BinaryConv& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_CONV_BINARY_CONV_H_
