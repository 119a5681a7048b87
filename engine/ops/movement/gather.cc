#include "engine/ops/movement/gather.h"

#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/ops/movement/operand.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/limits.h"
#include "kernels/layers/shared_array.h"

namespace qconv {
namespace {

constexpr std::string_view kConstant = "gather.indices";

absl::StatusOr<TensorInfo> CheckConstant(TensorView constant) {
  TensorInfo& info = constant.info;
  if (info.layout == Layout::kUnspecified)
    info.layout = InOrder(info.shape).layout;
  QCONV_RETURN_IF_ERROR(
      CheckTensor(constant, TensorRole::kActivation, kConstant));
  if (info.shape[0] == 1) return info;
  return WrongField("gather.indices.shape", Text(info.shape), "a batch of 1");
}

// `axes` is how many the input has from the first indexed one on.
absl::Status CheckIndices(const TensorInfo& indices, int64_t axes,
                          std::string_view field) {
  if (indices.data_type != DataType::kInt32 &&
      indices.data_type != DataType::kInt64) {
    return WrongField(absl::StrCat(field, ".data_type"),
                      Text(indices.data_type), "INT32 or INT64");
  }
  const int64_t most =
      axes < Gather::kMaxIndexedAxes ? axes : Gather::kMaxIndexedAxes;
  if (indices.shape.size() < 2 || indices.shape.back() > most) {
    return WrongField(absl::StrCat(field, ".shape"), Text(indices.shape),
                      "a last axis, after the batch, of at most ", most);
  }
  return CheckFixedAndInOrder(indices, field, GatherSpec::kName);
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const GatherSpec& spec, LayerInputs inputs,
                                   ModelBudget& budget) {
  if (inputs.size() != (spec.indices ? 1 : 2)) {
    return WrongField("the number of inputs", inputs.size(),
                      "2 for gather, or 1 with gather.indices");
  }
  const TensorInfo& input = *inputs[0];
  QCONV_RETURN_IF_ERROR(CheckMovable(input, "inputs[0]"));
  QCONV_ASSIGN_OR_RETURN(const int axis,
                         CheckAxis(input, spec.axis, "gather.axis"));
  QCONV_ASSIGN_OR_RETURN(
      const TensorInfo indices,
      spec.indices ? CheckConstant(*spec.indices) : *inputs[1]);
  QCONV_RETURN_IF_ERROR(CheckIndices(indices, std::ssize(input.shape) - axis,
                                     spec.indices ? kConstant : "inputs[1]"));

  const std::span<const int64_t> sizes = input.shape;
  const auto indexed = sizes.subspan(axis, indices.shape.back());
  const auto later = sizes.subspan(axis + indexed.size());
  const auto places =
      std::span(indices.shape).subspan(1, indices.shape.size() - 2);
  Gather layer = {.type = input.data_type,
                  .index_type = indices.data_type,
                  .sizes = {indexed.begin(), indexed.end()},
                  .count = Product(places)};
  std::vector<int64_t> shape(sizes.begin(), sizes.begin() + axis);
  shape.insert(shape.end(), places.begin(), places.end());
  shape.insert(shape.end(), later.begin(), later.end());
  TensorInfo output = InOrder(std::move(shape));
  // A list of channels needs no fixed size, and suits any layout.
  if (axis == ChannelAxis(input) && indexed.size() == 1 && places.size() == 1) {
    output.layout = input.layout;
  } else {
    QCONV_RETURN_IF_ERROR(CheckFixedAndInOrder(
        input, "inputs[0]", "a gather of other than a list of channels"));
    QCONV_RETURN_IF_ERROR(CheckLimit("the output's number of dimensions",
                                     std::ssize(output.shape), "rank",
                                     kMaxRank));
    QCONV_RETURN_IF_ERROR(
        CheckLimit("the number of positions that the indices choose from",
                   Product(indexed), "image side", kMaxImageSide));
    layer.inner = Product(later);
    layer.output = DimensionsOf(output).image;
  }
  if (spec.indices) {
    const std::span<const uint8_t> data = spec.indices->data;
    QCONV_RETURN_IF_ERROR(budget.Reserve(std::ssize(data), kConstant));
    layer.constant = SharedArray(std::vector(data.begin(), data.end()));
  }
  CheckedLayer checked = Moving(std::move(layer), input);
  checked.output_shape = std::move(output.shape);
  checked.output_layout = output.layout;
  return checked;
}

absl::StatusOr<Geometry> GeometryOf(const Gather& layer, InputShapes inputs) {
  const ImageShape& input = inputs.front();
  return Geometry{.input = input,
                  .output = layer.output.value_or(
                      ImageShape{input.height, input.width, layer.count})};
}

int64_t WorkOf(const Gather& layer, const Geometry& geometry) {
  return SaturatingSum(
      ElementCount(geometry.output),
      SaturatingProduct({layer.count, std::ssize(layer.sizes)}));
}

}  // namespace qconv
