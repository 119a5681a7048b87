#include "engine/ops/reductions/arg_max.h"

#include <span>
#include <utility>

#include "absl/status/status.h"
#include "base/status_macros.h"
#include "engine/ops/movement/operand.h"
#include "engine/ops/movement/transpose.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/reductions/input_check.h"
#include "engine/tensor/errors.h"

namespace qconv {
namespace {

// Describes an output that lacks `axis`.
absl::Status DropAxis(const TensorInfo& input, int axis, ArgMax& layer,
                      CheckedLayer& checked, ModelBudget& budget) {
  if (IsOpen(DimensionsOf(input).image)) {
    return WrongField("arg_max.keep_axis", "false",
                      "true, as only a 4-D output can follow the open size of ",
                      Text(input.shape));
  }
  TensorInfo output;
  output.shape = input.shape;
  output.shape.erase(output.shape.begin() + axis);
  if (output.shape.size() == 4) output.layout = Layout::kNhwc;
  layer.output = DimensionsOf(output).image;
  checked.output_shape = output.shape;
  checked.output_layout = output.layout;
  if (input.shape.size() != 4 || ChannelAxis(input) != 1 || axis == 1) {
    return absl::OkStatus();
  }
  // The channels are stored last, but come first in this output.
  TensorInfo reordered = input;
  reordered.layout = Layout::kNhwc;
  QCONV_ASSIGN_OR_RETURN(
      CheckedLayer transpose,
      Check(TransposeSpec{{0, 1, 2, 3}, reordered.layout}, input, budget));
  checked.preparations.push_back(
      {.layer = std::move(transpose.layer), .output_type = input.data_type});
  layer.axis = ImageAxis(reordered, axis);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const ArgMaxSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget) {
  QCONV_RETURN_IF_ERROR(CheckReducedInput(input, ArgMaxSpec::kName));
  QCONV_RETURN_IF_ERROR(CheckPerTensor(input.quantization, "input"));
  const int rank = static_cast<int>(input.shape.size());
  QCONV_ASSIGN_OR_RETURN(const int axis,
                         CheckAxis(input, spec.axis, "arg_max.axis"));
  ArgMax layer = {.type = input.data_type,
                  .index_type = TypeOr(spec.data_type, DataType::kInt64),
                  .axis = ImageAxis(input, axis),
                  .smallest = spec.smallest,
                  .last = spec.last,
                  .skips_nan = spec.skip_nan};
  if (layer.index_type != DataType::kInt32 &&
      layer.index_type != DataType::kInt64) {
    return WrongField("arg_max.data_type", Text(spec.data_type),
                      "INT64 or INT32");
  }
  if (rank > 4 && layer.axis == &ImageShape::width) {
    const std::span<const int64_t> sizes = input.shape;
    layer.before = Product(sizes.subspan(1, axis - 1));
    layer.after = Product(sizes.subspan(axis + 1, rank - axis - 2));
  }
  CheckedLayer checked;
  checked.output_type = layer.index_type;
  if (!spec.keep_axis) {
    QCONV_RETURN_IF_ERROR(DropAxis(input, axis, layer, checked, budget));
  } else if (rank != 4) {
    checked.output_shape = input.shape;
    checked.output_shape[axis] = 1;
  }
  checked.layer = layer;
  return checked;
}

absl::StatusOr<Geometry> GeometryOf(const ArgMax& layer, InputShapes inputs) {
  ImageShape kept = inputs.front();
  kept.*layer.axis = layer.before * layer.after;
  return Geometry{.input = inputs.front(),
                  .output = layer.output.value_or(kept)};
}

int64_t WorkOf(const ArgMax& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.input);
}

}  // namespace qconv
