#include "engine/ops/movement/operand.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/errors.h"

namespace qconv {

int64_t Product(std::span<const int64_t> sizes) {
  int64_t product = 1;
  for (const int64_t size : sizes) product = SaturatingProduct({product, size});
  return product;
}

absl::Status CheckElementCount(std::string_view what, int64_t count) {
  return CheckLimit(what, count, "image elements", int64_t{1} << 48);
}

absl::Status CheckMovable(const TensorInfo& input, std::string_view field) {
  if (input.data_type == DataType::kBit) {
    return WrongField(absl::StrCat(field, ".data_type"), "BIT",
                      "an integer or a float type");
  }
  return CheckPerTensor(input.quantization, field);
}

absl::StatusOr<int> CheckAxis(const TensorInfo& input, int axis,
                              std::string_view field) {
  const int rank = static_cast<int>(input.shape.size());
  if (axis != 0 && axis > -rank && axis < rank) return (axis + rank) % rank;
  return WrongField(field, axis, "an axis of ", Text(input.shape),
                    " other than the batch");
}

std::vector<int> StoredOrder(const TensorInfo& info) {
  std::vector<int> order(info.shape.size() - 1);
  std::iota(order.begin(), order.end(), 1);
  if (info.shape.size() == 4 && ChannelAxis(info) == 1) {
    std::ranges::rotate(order, order.begin() + 1);
  }
  return order;
}

int64_t ImageShape::* ImageAxis(const TensorInfo& info, int axis) {
  if (axis == ChannelAxis(info)) return &ImageShape::channels;
  return info.shape.size() == 4 && axis == StoredOrder(info).front()
             ? &ImageShape::height
             : &ImageShape::width;
}

CheckedLayer Moving(Layer layer, const TensorInfo& input) {
  return {.layer = std::move(layer),
          .output_type = input.data_type,
          .output_quantization = {input.quantization.scales,
                                  input.quantization.zero_points,
                                  /*axis=*/std::nullopt}};
}

absl::Status CheckFixedAndInOrder(const TensorInfo& input,
                                  std::string_view field,
                                  std::string_view node) {
  if (input.shape.size() == 4 && input.layout != Layout::kNhwc) {
    return WrongField(absl::StrCat(field, ".layout"), Text(input.layout),
                      "NHWC for ", node);
  }
  const ImageShape image = DimensionsOf(input).image;
  if (IsOpen(image)) {
    return WrongField(absl::StrCat(field, ".shape"), Text(input.shape),
                      "a fixed size for ", node);
  }
  return CheckElementCount(
      absl::StrCat(field, ": the number of elements in an image"),
      ElementCount(image));
}

TensorInfo InOrder(std::vector<int64_t> shape) {
  TensorInfo info;
  if (shape.size() == 4) info.layout = Layout::kNhwc;
  info.shape = std::move(shape);
  return info;
}

}  // namespace qconv
