#include "engine/ops/output_spec.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/tensor/errors.h"

namespace qconv {

absl::Status CheckPerTensor(const Quantization& quantization,
                            std::string_view field) {
  if (!quantization.per_channel()) return absl::OkStatus();
  const bool scales = quantization.scales.size() > 1;
  return WrongField(
      absl::StrCat(field, ".quantization.", scales ? "scales" : "zero_points"),
      scales ? Text(quantization.scales) : Text(quantization.zero_points),
      "one value, as this layer takes no per-channel quantization there");
}

absl::StatusOr<OutputRange> CheckOutput(const OutputSpec& output, DataType type,
                                        std::string_view field) {
  QCONV_RETURN_IF_ERROR(CheckPerTensor(output.quantization, field));
  QCONV_RETURN_IF_ERROR(CheckQuantization(output.quantization, type,
                                          /*channels=*/1, /*channel_axis=*/0,
                                          field));
  return CheckClamp(output, type, field);
}

absl::StatusOr<OutputRange> CheckClamp(const OutputSpec& output, DataType type,
                                       std::string_view field) {
  const auto wrong_bound = [&](bool min, const auto&... expected) {
    return WrongField(absl::StrCat(field, min ? ".min" : ".max"),
                      (min ? output.min : output.max).value_or(0), expected...);
  };
  if (!Is8Bit(type)) {
    if (!output.min && !output.max) return OutputRange{};
    return wrong_bound(output.min.has_value(), "none for ", Text(type),
                       ", as only 8-bit outputs are clamped");
  }
  if (output.min && output.max && *output.min > *output.max) {
    return wrong_bound(true, "at most max, ", *output.max);
  }
  const int min = std::max(output.min.value_or(Lowest(type)), Lowest(type));
  const int max = std::min(output.max.value_or(Highest(type)), Highest(type));
  if (min > Highest(type)) {
    return wrong_bound(true, "at most ", Highest(type), " for ", Text(type));
  }
  if (max < Lowest(type)) {
    return wrong_bound(false, "at least ", Lowest(type), " for ", Text(type));
  }
  return OutputRange{output.quantization.zero_point(), min, max};
}

Quantization StatedQuantization(const OutputSpec& output, DataType type) {
  Quantization stated;
  if (Is8Bit(type)) {
    stated.scales = output.quantization.scales;
    stated.zero_points = output.quantization.zero_points;
    if (stated.scales.empty()) stated.scales = {1};
    if (stated.zero_points.empty()) stated.zero_points = {0};
  }
  return stated;
}

}  // namespace qconv
