#include "engine/model/inputs.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

// Errors from here to CheckInput name fields relative to the tensor.

absl::Status MatchQuantization(const Quantization& given,
                               const Quantization& declared, int64_t channels) {
  if (given.empty()) return absl::OkStatus();
  if (!given.per_channel() && !declared.per_channel()) channels = 1;
  for (int64_t c = 0; c < channels; ++c) {
    const auto field = [&](std::string_view list) {
      return absl::StrCat(".quantization.", list, "[", c, "]");
    };
    if (given.scale(c) != declared.scale(c)) {
      return WrongField(field("scales"), Text(given.scale(c)), "the model's ",
                        Text(declared.scale(c)), ", or no quantization");
    }
    if (given.zero_point(c) != declared.zero_point(c)) {
      return WrongField(field("zero_points"), given.zero_point(c),
                        "the model's ", declared.zero_point(c),
                        ", or no quantization");
    }
  }
  return absl::OkStatus();
}

// `batch` is kAnySize for the first input.
absl::Status CheckInput(const TensorView& input, const TensorInfo& declared,
                        int64_t batch) {
  QCONV_RETURN_IF_ERROR(CheckTensor(input, TensorRole::kActivation, ""));
  const TensorInfo& given = input.info;
  if (given.data_type != declared.data_type) {
    return WrongField(".data_type", Text(given.data_type), "the model's ",
                      Text(declared.data_type));
  }
  if (given.shape.size() == declared.shape.size() &&
      given.layout != declared.layout) {
    return WrongField(".layout", Text(given.layout), "the model's ",
                      Text(declared.layout));
  }
  const auto fits = [](int64_t size, int64_t expected) {
    return expected == kAnySize || size == expected;
  };
  if (!std::ranges::equal(given.shape, declared.shape, fits)) {
    return WrongField(".shape", Text(given.shape), "the model's ",
                      Text(declared.shape));
  }
  if (!fits(given.shape[0], batch)) {
    return WrongField(".shape", Text(given.shape),
                      "the batch of the other inputs, ", batch);
  }
  if ((given.bit_order == BitOrder::kMsbFirst) !=
      (declared.bit_order == BitOrder::kMsbFirst)) {
    return WrongField(".bit_order", Text(given.bit_order), "the model's ",
                      Text(std::max(declared.bit_order, BitOrder::kLsbFirst)));
  }
  return MatchQuantization(given.quantization, declared.quantization,
                           DimensionsOf(given).image.channels);
}

// For each of `inputs`, its place among the model's.
absl::StatusOr<std::vector<int>> MatchNames(
    const Model& model, const std::vector<TensorView>& inputs) {
  const bool named = std::ranges::any_of(
      inputs, [](const TensorView& input) { return !input.info.name.empty(); });
  std::vector<int> places(inputs.size());
  std::map<std::string_view, int> unmatched;
  for (int i = 0; std::cmp_less(i, inputs.size()); ++i) {
    places[i] = i;
    if (named) unmatched[model.input(i).name] = i;
  }
  for (size_t i = 0; named && i < inputs.size(); ++i) {
    const auto match = unmatched.extract(inputs[i].info.name);
    if (match.empty()) {
      return WrongField(absl::StrCat("inputs[", i, "].name"),
                        Quoted(inputs[i].info.name),
                        "an input of the model not yet given, such as ",
                        Quoted(unmatched.begin()->first));
    }
    places[i] = match.mapped();
  }
  return places;
}

}  // namespace

absl::StatusOr<std::vector<TensorView>> BindInputs(
    const Model& model, std::vector<TensorView> inputs) {
  if (inputs.size() != model.inputs.size()) {
    return WrongField("the number of inputs", inputs.size(), "the model's ",
                      model.inputs.size());
  }
  QCONV_ASSIGN_OR_RETURN(const std::vector<int> places,
                         MatchNames(model, inputs));
  std::vector<TensorView> bound(inputs.size());
  int64_t batch = kAnySize;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const absl::Status status =
        CheckInput(inputs[i], model.input(places[i]), batch);
    if (!status.ok())
      return WithPrefix(absl::StrCat("inputs[", i, "]"), status);
    batch = inputs[i].info.shape[0];
    bound[places[i]] = std::move(inputs[i]);
  }
  return bound;
}

}  // namespace qconv
