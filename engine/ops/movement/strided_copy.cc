#include "engine/ops/movement/strided_copy.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/ops/movement/operand.h"
#include "engine/tensor/errors.h"

namespace qconv {

static_assert(StridedCopy::kMaxAxes == kMaxRank - 1);

absl::StatusOr<TensorInfo> OutputInfo(std::vector<int64_t> shape, Layout layout,
                                      std::string_view node) {
  const bool image = shape.size() == 4;
  if (image ? layout != Layout::kNhwc && layout != Layout::kNchw
            : layout != Layout::kUnspecified) {
    return WrongField(absl::StrCat(node, ".layout"), Text(layout),
                      image ? "NHWC or NCHW" : "none", " for an output of ",
                      shape.size(), " dimensions");
  }
  TensorInfo output;
  output.shape = std::move(shape);
  output.layout = layout;
  return output;
}

absl::StatusOr<std::vector<int64_t>> Strides(const TensorInfo& input,
                                             std::string_view purpose) {
  const ImageShape image = DimensionsOf(input).image;
  if (IsOpen(image)) {
    return WrongField("input.shape", Text(input.shape),
                      "a fixed height and width ", purpose);
  }
  QCONV_RETURN_IF_ERROR(CheckElementCount(
      "the number of elements in an image of the input", ElementCount(image)));
  std::vector<int64_t> strides(input.shape.size());
  int64_t stride = image.elements();
  for (const int axis : StoredOrder(input)) {
    strides[axis] = stride /= input.shape[axis];
  }
  return strides;
}

CheckedLayer Copying(StridedCopy copy, const TensorInfo& input,
                     const TensorInfo& output) {
  const bool in_order = copy.axes.empty();
  CheckedLayer checked = Moving(std::move(copy), input);
  checked.output_shape = output.shape;
  checked.output_layout = output.layout;
  checked.is_copy = in_order;
  return checked;
}

CheckedLayer Gathering(const TensorInfo& input, const TensorInfo& output,
                       std::span<const int64_t> strides, int64_t first) {
  CopyAxes axes;
  for (const int axis : StoredOrder(output)) {
    axes.push_back({output.shape[axis], strides[axis]});
  }
  return Copying(
      {.type = input.data_type,
       .output = DimensionsOf(output).image,
       .axes = Simplified(axes, DimensionsOf(input).image.elements()),
       .first_element = first},
      input, output);
}

absl::StatusOr<Geometry> GeometryOf(const StridedCopy& layer,
                                    InputShapes inputs) {
  const ImageShape& input = inputs.front();
  if (layer.input_elements && !IsOpen(input) &&
      ElementCount(input) != *layer.input_elements) {
    return WrongField("the number of elements in an image of the input",
                      ElementCount(input), *layer.input_elements,
                      ", the product of reshape.shape");
  }
  return Geometry{.input = input, .output = layer.output.value_or(input)};
}

int64_t WorkOf(const StridedCopy& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.output);
}

}  // namespace qconv
