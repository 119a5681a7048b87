#include "engine/ops/movement/pad.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <iterator>
#include <limits>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/ops/movement/operand.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/limits.h"

namespace qconv {
namespace {

using Element = std::array<uint8_t, 4>;

template <typename T>
Element BytesOf(T value) {
  Element bytes = {};
  std::memcpy(bytes.data(), &value, sizeof(value));
  return bytes;
}

template <typename T>
absl::StatusOr<Element> CheckInteger(float value, DataType type) {
  constexpr int64_t kLowest = std::numeric_limits<T>::min();
  constexpr int64_t kHighest = std::numeric_limits<T>::max();
  const double wide = value;
  if (wide >= kLowest && wide <= kHighest && wide == std::floor(wide)) {
    return BytesOf(static_cast<T>(value));
  }
  return WrongField("pad.value", Text(value), "an integer from ", kLowest,
                    " to ", kHighest, " for ", Text(type));
}

absl::StatusOr<Element> CheckValue(float value, DataType type) {
  switch (type) {
    case DataType::kInt8:
      return CheckInteger<int8_t>(value, type);
    case DataType::kUint8:
      return CheckInteger<uint8_t>(value, type);
    case DataType::kInt16:
      return CheckInteger<int16_t>(value, type);
    case DataType::kInt32:
      return CheckInteger<int32_t>(value, type);
    case DataType::kInt64:
      return WrongField("input.data_type", Text(type),
                        "a type of at most 32 bits for pad");
    case DataType::kFloat16:
      return BytesOf(static_cast<_Float16>(value));
    default:
      return BytesOf(value);
  }
}

absl::Status CheckAmounts(std::string_view field,
                          const std::vector<int64_t>& amounts, int rank) {
  if (std::ssize(amounts) != rank || amounts.front() != 0 ||
      std::ranges::min(amounts) < 0) {
    return WrongField(field, Text(amounts), rank,
                      " values, none negative, and 0 for the batch");
  }
  return CheckLimit(absl::StrCat(field, ": a value"), std::ranges::max(amounts),
                    "image side", kMaxImageSide);
}

// Above rank 4 an image's width is several axes. This pads one axis at a time,
// as the width of an image that is shaped for it.
absl::StatusOr<CheckedLayer> PadAxisByAxis(const PadSpec& spec,
                                           const TensorInfo& input,
                                           const Padding& nothing) {
  TensorInfo output = input;
  std::vector<Preparation> preparations;
  for (int axis = 1; axis < std::ssize(input.shape); ++axis) {
    if (spec.before[axis] + spec.after[axis] == 0) continue;
    const std::span<const int64_t> sizes = output.shape;
    const ImageShape view = {Product(sizes.subspan(1, axis - 1)), sizes[axis],
                             Product(sizes.subspan(axis + 1))};
    Padding padding = nothing;
    padding.before.width = spec.before[axis];
    padding.after.width = spec.after[axis];
    preparations.push_back({.layer = StridedCopy{input.data_type, view},
                            .output_type = input.data_type});
    preparations.push_back({.layer = padding, .output_type = input.data_type});
    output.shape[axis] += spec.before[axis] + spec.after[axis];
  }
  const ImageShape image = DimensionsOf(output).image;
  QCONV_RETURN_IF_ERROR(CheckElementCount(
      "the number of elements in an image of the output", ElementCount(image)));
  CheckedLayer checked = Moving(StridedCopy{input.data_type, image}, input);
  checked.preparations = std::move(preparations);
  checked.output_shape = output.shape;
  checked.is_copy = true;
  return checked;
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const PadSpec& spec, const TensorInfo& input,
                                   ModelBudget& /*budget*/) {
  QCONV_RETURN_IF_ERROR(CheckMovable(input, "input"));
  const int rank = static_cast<int>(input.shape.size());
  QCONV_RETURN_IF_ERROR(CheckAmounts("pad.before", spec.before, rank));
  QCONV_RETURN_IF_ERROR(CheckAmounts("pad.after", spec.after, rank));
  Padding padding = {.type = input.data_type};
  const auto zero = static_cast<float>(input.quantization.zero_point());
  QCONV_ASSIGN_OR_RETURN(
      padding.value, CheckValue(spec.value.value_or(zero), input.data_type));
  if (rank > 4) return PadAxisByAxis(spec, input, padding);

  std::vector<int64_t> shape = input.shape;
  bool grows = false;
  for (int axis = 1; axis < rank; ++axis) {
    padding.before.*ImageAxis(input, axis) = spec.before[axis];
    padding.after.*ImageAxis(input, axis) = spec.after[axis];
    const int64_t added = spec.before[axis] + spec.after[axis];
    shape[axis] = SumOfSizes(shape[axis], added);
    grows = grows || added > 0;
  }
  CheckedLayer checked = Moving(padding, input);
  if (rank != 4) checked.output_shape = std::move(shape);
  checked.is_copy = !grows;
  return checked;
}

absl::StatusOr<Geometry> GeometryOf(const Padding& layer, InputShapes inputs) {
  ImageShape output = inputs.front();
  for (const auto& [axis, name] : kImageAxes) {
    output.*axis =
        SumOfSizes(output.*axis, layer.before.*axis + layer.after.*axis);
  }
  return Limited(inputs.front(), output);
}

int64_t WorkOf(const Padding& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.output);
}

}  // namespace qconv
