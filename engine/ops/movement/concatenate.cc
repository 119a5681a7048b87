#include "engine/ops/movement/concatenate.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iterator>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/ops/movement/operand.h"
#include "engine/ops/requantization.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/elementwise.h"

namespace qconv {
namespace {

// The sizes of 3-D and 4-D inputs may be open, so GeometryOf compares those.
absl::Status CheckAlike(const TensorInfo& input, const TensorInfo& first,
                        int axis, const std::string& field) {
  QCONV_RETURN_IF_ERROR(CheckMovable(input, field));
  if (input.data_type != first.data_type) {
    return WrongField(field + ".data_type", Text(input.data_type),
                      Text(first.data_type), ", as in inputs[0]");
  }
  bool fits = input.shape.size() == first.shape.size();
  for (int i = 1; fits && i < std::ssize(first.shape); ++i) {
    fits = first.shape.size() == 4 || i == axis || input.shape[i] == kAnySize ||
           first.shape[i] == kAnySize || input.shape[i] == first.shape[i];
  }
  if (!fits) {
    return WrongField(field + ".shape", Text(input.shape), Text(first.shape),
                      ", as in inputs[0], but for axis ", axis);
  }
  if (ChannelAxis(input) == ChannelAxis(first)) return absl::OkStatus();
  return WrongField(field + ".layout", Text(input.layout), Text(first.layout),
                    ", as in inputs[0]");
}

// The whole steps from the output's zero point that `value` becomes.
float Rescaled(int value, const Quantization& from, const Quantization& to,
               Arithmetic arithmetic) {
  const auto steps = static_cast<float>(value - from.zero_point());
  if (from.scale() == to.scale() && from.zero_point() == to.zero_point()) {
    return steps;
  }
  if (IsOnnxRuntime(arithmetic)) {
    return std::nearbyint(from.scale() * steps / to.scale());
  }
  const float scale = from.scale() * (1 / to.scale());
  const float bias = static_cast<float>(-from.zero_point()) * scale;
  return std::round(static_cast<float>(value) * scale + bias);
}

// Nothing, if every byte keeps its value.
absl::StatusOr<std::optional<Lookup>> TableFor(const TensorInfo& input,
                                               const Quantization& output,
                                               const OutputRange& range,
                                               Arithmetic arithmetic) {
  const DataType type = input.data_type;
  Lookup table = {.input_type = type, .output_type = type};
  bool changes = false;
  for (int value = Lowest(type); value <= Highest(type); ++value) {
    const float steps = Rescaled(value, input.quantization, output, arithmetic);
    if (std::isnan(steps)) {
      return WrongField(
          "concatenate.output.quantization.scales", Text(output.scales),
          "one whose ratio to an input's scale, ",
          Text(input.quantization.scale()), ", is within FLOAT32");
    }
    const int result = std::clamp(
        static_cast<int>(std::clamp(steps, -256.F, 256.F)) + range.zero_point,
        range.min, range.max);
    table.entries[static_cast<uint8_t>(value)] = static_cast<uint8_t>(result);
    changes = changes || result != value;
  }
  return changes ? std::optional(table) : std::nullopt;
}

// Gives `checked` its quantization, and the tables that bring inputs to it.
absl::Status Requantize(const ConcatenateSpec& spec, LayerInputs inputs,
                        CheckedLayer& checked) {
  const DataType type = checked.output_type;
  OutputSpec output = spec.output;
  if (TypeOr(output.data_type, type) != type) {
    return WrongField("concatenate.output.data_type", Text(output.data_type),
                      "the inputs', ", Text(type));
  }
  if (output.quantization.empty()) {
    output.quantization = checked.output_quantization;
  }
  QCONV_ASSIGN_OR_RETURN(const OutputRange range,
                         CheckOutput(output, type, "concatenate.output"));
  if (!Is8Bit(type)) return absl::OkStatus();
  checked.output_quantization = StatedQuantization(output, type);
  for (int i = 0; i < std::ssize(inputs); ++i) {
    QCONV_ASSIGN_OR_RETURN(
        const std::optional<Lookup> table,
        TableFor(*inputs[i], output.quantization, range, spec.arithmetic));
    if (!table) continue;
    checked.preparations.push_back(
        {.input = i, .layer = *table, .output_type = type});
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const ConcatenateSpec& spec,
                                   LayerInputs inputs, ModelBudget& budget) {
  if (inputs.empty()) {
    return WrongField("the number of inputs", 0, "at least 1 for concatenate");
  }
  QCONV_RETURN_IF_ERROR(CheckLimit("the number of inputs", std::ssize(inputs),
                                   "concatenated inputs",
                                   Concatenation::kMaxInputs));
  const TensorInfo& first = *inputs.front();
  const int rank = static_cast<int>(first.shape.size());
  QCONV_ASSIGN_OR_RETURN(const int axis,
                         CheckAxis(first, spec.axis, "concatenate.axis"));
  std::vector<int64_t> shape = first.shape;
  shape[axis] = 0;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    QCONV_RETURN_IF_ERROR(
        CheckAlike(*inputs[i], first, axis, absl::StrCat("inputs[", i, "]")));
    shape[axis] = SumOfSizes(shape[axis], inputs[i]->shape[axis]);
  }

  Concatenation layer = {.type = first.data_type,
                         .input_count = static_cast<int>(inputs.size()),
                         .axis = ImageAxis(first, axis)};
  if (rank > 4) layer.slabs = Product(std::span(shape).subspan(1, axis - 1));
  CheckedLayer checked = Moving(layer, first);
  if (rank != 4) checked.output_shape = shape;
  checked.is_copy = inputs.size() == 1;
  QCONV_RETURN_IF_ERROR(Requantize(spec, inputs, checked));
  QCONV_RETURN_IF_ERROR(
      budget.Reserve(std::ssize(checked.preparations) * int64_t{sizeof(Lookup)},
                     "concatenate"));
  return checked;
}

absl::StatusOr<Geometry> GeometryOf(const Concatenation& layer,
                                    InputShapes inputs) {
  ImageShape output = inputs.front();
  for (size_t i = 1; i < inputs.size(); ++i) {
    for (const auto& [axis, name] : kImageAxes) {
      const int64_t size = inputs[i].*axis;
      if (axis == layer.axis) {
        output.*axis = SumOfSizes(output.*axis, size);
      } else if (output.*axis == kAnySize) {
        output.*axis = size;
      } else if (size != kAnySize && size != output.*axis) {
        return WrongField(absl::StrCat("the ", name, " of inputs[", i, "]"),
                          size, output.*axis, ", as in the inputs before it");
      }
    }
  }
  return Limited(inputs.front(), output);
}

int64_t WorkOf(const Concatenation& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.output);
}

}  // namespace qconv
