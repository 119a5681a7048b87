// The operator `arg_max`.

#ifndef QCONV_ENGINE_OPS_REDUCTIONS_ARG_MAX_H_
#define QCONV_ENGINE_OPS_REDUCTIONS_ARG_MAX_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"

namespace qconv {

struct ArgMaxSpec {
  static constexpr std::string_view kName = "arg_max";

  int32_t axis = 0;
  bool keep_axis = false;
  DataType data_type = DataType::kUnspecified;
  bool smallest = false;
  bool last = false;
  bool skip_nan = false;
};

absl::StatusOr<CheckedLayer> Check(const ArgMaxSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const ArgMax& layer, InputShapes inputs);
int64_t WorkOf(const ArgMax& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_REDUCTIONS_ARG_MAX_H_
