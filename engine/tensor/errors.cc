#include "engine/tensor/errors.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

// `names` lists the enumerators from 1.
template <typename Enum>
std::string_view EnumText(Enum value,
                          std::initializer_list<std::string_view> names) {
  const auto index = static_cast<size_t>(value);
  if (index == 0) return "unset";
  return index <= names.size() ? names.begin()[index - 1] : "unknown";
}

template <typename T>
std::string ListText(std::span<const T> values) {
  constexpr size_t kMaxShown = 8;
  std::string text = "[";
  for (size_t i = 0; i < std::min(values.size(), kMaxShown); ++i) {
    if (i > 0) text += ", ";
    if constexpr (std::is_floating_point_v<T>) {
      text += Text(values[i]);
    } else {
      absl::StrAppend(&text, values[i]);
    }
  }
  return text + (values.size() > kMaxShown ? ", ...]" : "]");
}

}  // namespace

std::string_view Text(DataType type) {
  return EnumText(type, {"INT8", "UINT8", "INT16", "INT32", "FLOAT16",
                         "FLOAT32", "BIT", "INT64"});
}

std::string_view Text(Layout layout) {
  return EnumText(layout, {"NHWC", "NCHW", "NC4HW4", "OHWI", "OIHW", "HWIO"});
}

std::string_view Text(BitOrder order) {
  return EnumText(order, {"LSB_FIRST", "MSB_FIRST"});
}

std::string_view Text(AutoPad auto_pad) {
  return EnumText(auto_pad, {"SAME_UPPER", "SAME_LOWER", "VALID"});
}

std::string_view Text(PadMode pad_mode) {
  return EnumText(pad_mode, {"ZERO", "MINUS_ONE", "PLUS_ONE"});
}

std::string_view Text(Activation activation) {
  return EnumText(activation, {"RELU", "RELU6", "HARD_SWISH", "SIGMOID"});
}

std::string_view Text(Rounding rounding) {
  return EnumText(rounding, {"ONNXRUNTIME", "GEMMLOWP", "TFLITE_SINGLE", "MNN",
                             "MEGENGINE", "FLOAT64"});
}

std::string_view Text(Arithmetic arithmetic) {
  return EnumText(arithmetic,
                  {"ONNXRUNTIME", "LITERT", "TFLITE_MICRO", "XNNPACK"});
}

std::string_view Text(Operator op) {
  return EnumText(op, {"ADD", "SUBTRACT", "MULTIPLY", "PRELU", "DIVIDE",
                       "MINIMUM", "MAXIMUM"});
}

std::string_view Text(Coordinates coordinates) {
  return EnumText(coordinates, {"ASYMMETRIC", "HALF_PIXEL", "ALIGN_CORNERS",
                                "PYTORCH_HALF_PIXEL"});
}

std::string_view Text(Nearest nearest) {
  return EnumText(nearest, {"FLOOR", "CEIL", "TIES_DOWN", "TIES_UP"});
}

// StrCat keeps six digits, which would show two different scales as equal.
std::string Text(float value) {
  std::array<char, 32> text;
  return {text.data(),
          std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

std::string Text(std::span<const float> values) { return ListText(values); }
std::string Text(std::span<const int32_t> values) { return ListText(values); }
std::string Text(std::span<const int64_t> values) { return ListText(values); }

absl::Status CheckPerChannelCount(std::string_view field, int64_t count,
                                  int64_t channels) {
  if (count <= 1 || count == channels) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(field, " has ", count,
                   " values; expected 1, or one per channel (", channels, ")"));
}

absl::Status CheckLimit(std::string_view what, int64_t value,
                        std::string_view limit_name, int64_t limit) {
  if (value <= limit && value != kSaturated) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat(what, " is ", value == kSaturated ? "at least " : "", value,
                   "; the limit (", limit_name, ") is ", limit));
}

absl::Status WithPrefix(std::string_view prefix, const absl::Status& status) {
  if (status.ok()) return status;
  absl::Status longer(status.code(), absl::StrCat(prefix, status.message()));
  status.ForEachPayload([&](std::string_view type, const absl::Cord& payload) {
    longer.SetPayload(type, payload);
  });
  return longer;
}

}  // namespace qconv
