#include "engine/ops/reductions/mean.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/status/status.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/ops/reductions/reducer.h"
#include "engine/ops/requantization.h"
#include "engine/tensor/errors.h"

namespace qconv {
namespace {

using Method = Reducer::Method;

// Whether each axis of the input is averaged.
absl::StatusOr<std::vector<bool>> CheckAxes(const std::vector<int32_t>& axes,
                                            int rank) {
  if (axes.empty())
    return WrongField("mean.axes", "empty", "at least one axis");
  std::vector<bool> averaged(rank);
  for (const int32_t axis : axes) {
    if (axis == 0 || axis <= -rank || axis >= rank) {
      return WrongField("mean.axes", Text(axes), "axes from 1 to ", rank - 1,
                        " or from ", 1 - rank,
                        " to -1, as axis 0 is the batch");
    }
    averaged[(axis + rank) % rank] = true;
  }
  return averaged;
}

// Where an axis of a client's shape is among Mean::sizes.
int InnerAxis(const TensorInfo& input, int axis) {
  const bool channels_first =
      input.shape.size() == 4 && ChannelAxis(input) == 1;
  return channels_first ? (axis + 1) % 3 : axis - 1;
}

// Fills in the axes of `mean` and the shape of its output.
absl::Status PlaceAxes(const MeanSpec& spec, const TensorInfo& input,
                       Mean& mean, CheckedLayer& checked) {
  const int rank = static_cast<int>(input.shape.size());
  QCONV_ASSIGN_OR_RETURN(const std::vector<bool> averaged,
                         CheckAxes(spec.axes, rank));
  if (rank != 4 && IsOpen(DimensionsOf(input).image)) {
    return WrongField("input.shape", Text(input.shape),
                      "4 dimensions or a fixed size for mean");
  }
  TensorInfo output;
  output.shape = {input.shape[0]};
  for (int axis = 1; axis < rank; ++axis) {
    if (rank != 4) mean.sizes.push_back(input.shape[axis]);
    if (!averaged[axis]) mean.kept.push_back(InnerAxis(input, axis));
    if (!averaged[axis] || spec.keep_axes) {
      output.shape.push_back(averaged[axis] ? 1 : input.shape[axis]);
    }
  }
  if (rank == 4 && spec.keep_axes) {
    std::ranges::sort(mean.kept);
    return absl::OkStatus();
  }
  if (std::count(output.shape.begin() + 1, output.shape.end(), kAnySize) > 0) {
    return WrongField("mean.keep_axes", "false",
                      "true, as only a 4-D output can keep an open axis of ",
                      Text(input.shape));
  }
  if (output.shape.size() == 4) output.layout = Layout::kNhwc;
  mean.output = DimensionsOf(output).image;
  checked.output_shape = output.shape;
  checked.output_layout = output.layout;
  return absl::OkStatus();
}

Method MethodOf(const Mean& mean, Arithmetic arithmetic) {
  if (IsFloat(mean.reducer.type)) return Method::kFloat;
  if (arithmetic == Arithmetic::kXnnpack) return Method::kFloatAffine;
  if (!IsOnnxRuntime(arithmetic)) return Method::kFixedPoint;
  const bool global_pool = mean.sizes.empty() && mean.kept == std::vector{2};
  return global_pool ? Method::kFloatScale : Method::kDequantized;
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const MeanSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& /*budget*/) {
  CheckedLayer checked;
  Mean mean;
  QCONV_ASSIGN_OR_RETURN(
      mean.reducer,
      CheckReducer("mean", input, spec.output, Activation::kNone, checked));
  QCONV_RETURN_IF_ERROR(PlaceAxes(spec, input, mean, checked));
  Reducer& reducer = mean.reducer;
  reducer.method = MethodOf(mean, spec.arithmetic);
  const FixedPoint factor =
      ToFixedPoint(double{reducer.input_scale} / reducer.output_scale);
  reducer.multiplier = factor.multiplier;
  reducer.shift = factor.shift;
  checked.layer = std::move(mean);
  return checked;
}

absl::StatusOr<Geometry> GeometryOf(const Mean& layer, InputShapes inputs) {
  const ImageShape& input = inputs.front();
  std::vector<int64_t> sizes = layer.sizes;
  if (sizes.empty()) sizes = {input.height, input.width, input.channels};
  int64_t count = 1;
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (std::ranges::count(layer.kept, axis) > 0) continue;
    if (sizes[axis] != kAnySize)
      count = SaturatingProduct({count, sizes[axis]});
    sizes[axis] = 1;
  }
  // A sum in floats has no limit, so that FuseFloatMeans refuses no model.
  if (layer.reducer.sums_integers()) {
    QCONV_RETURN_IF_ERROR(CheckAveraged(layer.reducer, count,
                                        "mean.axes: the number of elements"));
  }
  return Geometry{.input = input,
                  .output = layer.output
                                ? *layer.output
                                : ImageShape{sizes[0], sizes[1], sizes[2]}};
}

int64_t WorkOf(const Mean& /*layer*/, const Geometry& geometry) {
  return SaturatingProduct({geometry.input.pixels(),
                            RoundUp(geometry.input.channels, kVectorChannels)});
}

}  // namespace qconv
