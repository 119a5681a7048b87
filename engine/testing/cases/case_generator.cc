#include "engine/testing/cases/case_generator.h"

#include <cmath>
#include <cstdint>
#include <iterator>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "engine/graph/spec.h"
#include "engine/ops/operators.h"
#include "engine/ops/output_spec.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/cases/random_layers.h"
#include "kernels/layers/types.h"
#include "kernels/reference/elements.h"

namespace qconv::testing {

float Dice::SpecialFloat(DataType type) {
  using Float = std::numeric_limits<float>;
  const bool half = type == DataType::kFloat16;
  return Pick({1.F, -1.F}) *
         Pick({0.F, 0.F, Float::quiet_NaN(), Float::infinity(),
               half ? 0x1p-24F : Float::denorm_min(),
               half ? 65504 : Float::max()});
}

float CaseGenerator::ScaleNear(double scale) {
  const double power = std::exp2(std::round(std::log2(scale)));
  return static_cast<float>(ties_ ? power : scale * Between(700, 1400) / 1000);
}

std::vector<uint8_t>& CaseGenerator::Allocate(TensorView& tensor) {
  auto& bytes = *case_.storage.emplace_back(
      std::make_unique<std::vector<uint8_t>>(ByteSize(tensor.info)));
  tensor.data = bytes;
  return bytes;
}

void CaseGenerator::FillBytes(TensorView& tensor) {
  for (uint8_t& byte : Allocate(tensor))
    byte = static_cast<uint8_t>(Between(0, 255));
}

void CaseGenerator::FillFloats(TensorView& tensor,
                               absl::FunctionRef<float(int64_t)> value) {
  const DataType type = tensor.info.data_type;
  std::vector<uint8_t>& bytes = Allocate(tensor);
  for (int64_t i = 0; i < std::ssize(bytes) / ElementBytes(type); ++i) {
    reference::StoreFloat(type, value(i), bytes.data(), i);
  }
}

CaseGenerator::Axis CaseGenerator::DrawAxis(std::optional<int> size,
                                            std::optional<int> taps) {
  const AutoPad auto_pad = window_.auto_pad;
  const bool same =
      auto_pad == AutoPad::kSameUpper || auto_pad == AutoPad::kSameLower;
  const bool padded = auto_pad == AutoPad::kUnspecified;
  Axis axis = {};
  axis.taps = taps.value_or(Pick({1, 1, 2, 3, 3, 3, 4, 5}));
  axis.stride = draw_.stride.value_or(Pick({1, 1, 1, 2, 2, 3}));
  axis.dilation = draw_.dilation.value_or(Pick({1, 1, 1, 2, 3}));
  if (padded) {
    axis.pad_before = draw_.pad.value_or(Pick({0, 0, 1, 1, 2, 4}));
    axis.pad_after = draw_.pad.value_or(Pick({0, 0, 1, 1, 2, 4}));
  }
  axis.input = size.value_or(Between(1, 12));

  // Makes room for the kernel with whatever is not fixed.
  const auto excess = [&] {
    return (axis.taps - 1) * axis.dilation + 1 - axis.pad_before - axis.input -
           axis.pad_after;
  };
  if (!same && excess() > 0) {
    if (!size) {
      axis.input += excess() + Between(0, 3);
    } else if (padded && !draw_.pad) {
      axis.pad_after += excess();
    } else {
      if (!draw_.dilation) axis.dilation = 1;
      while (!taps && excess() > 0) --axis.taps;
    }
  }
  axis.output = same ? static_cast<int>(CeilDiv(axis.input, axis.stride))
                     : -excess() / axis.stride + 1;
  return axis;
}

void CaseGenerator::DrawShape() {
  if (!draw_.pad && OneIn(3)) {
    const bool any_size = !draw_.height && !draw_.width;
    window_.auto_pad = Pick({AutoPad::kSameUpper, AutoPad::kSameLower,
                             any_size ? AutoPad::kValid : AutoPad::kSameUpper});
  }
  y_ = DrawAxis(draw_.height, draw_.kernel_height);
  x_ = DrawAxis(draw_.width, draw_.kernel_width);
  window_.strides = {y_.stride, x_.stride};
  window_.dilations = {y_.dilation, x_.dilation};
  window_.pads = {y_.pad_before, x_.pad_before, y_.pad_after, x_.pad_after};
  batch_ = draw_.batch.value_or(Pick({1, 1, 2, 3}));

  const bool depthwise = OneIn(4) && draw_.group_inputs.value_or(1) == 1;
  groups_ =
      draw_.groups.value_or(depthwise ? Between(2, 40) : Pick({1, 1, 1, 2, 3}));
  group_inputs_ = draw_.group_inputs.value_or(depthwise ? 1 : Between(1, 20));
  channels_ = groups_ * draw_.group_outputs.value_or(
                            depthwise ? Pick({1, 1, 1, 2, 3}) : Between(1, 36));
}

TensorInfo CaseGenerator::InputInfo(DataType type, Layout layout) const {
  TensorInfo info;
  info.data_type = type;
  info.layout = layout;
  info.shape = ShapeOf(
      {batch_, {y_.input, x_.input, int64_t{groups_} * group_inputs_}}, layout);
  return info;
}

TensorInfo CaseGenerator::WeightsInfo(DataType type) {
  TensorInfo info;
  info.data_type = type;
  info.layout = Pick({Layout::kOhwi, Layout::kOihw, Layout::kHwio});
  info.shape =
      ShapeOf({channels_, {y_.taps, x_.taps, group_inputs_}}, info.layout);
  return info;
}

TensorInfo CaseGenerator::BiasInfo(DataType type) {
  TensorInfo info;
  info.data_type = type;
  info.shape = {channels_};
  if (OneIn(5)) {
    info.layout = PickLayout();
    info.shape = ShapeOf({Pick({1, batch_}), {y_.output, x_.output, channels_}},
                         info.layout);
  }
  return info;
}

void CaseGenerator::DrawOutputRange(double scale, OutputSpec& output) {
  const DataType type = output.data_type;
  const int zero_point =
      OneIn(8) ? PickZeroPoint(type) : Lowest(type) + Between(96, 160);
  output.quantization.scales = {ScaleNear(scale)};
  output.quantization.zero_points = {zero_point};
  if (OneIn(5)) output.min = Between(Lowest(type), zero_point);
  if (OneIn(5)) output.max = Between(zero_point, Highest(type));
}

std::string CaseGenerator::Describe(const std::optional<TensorView>& tensor) {
  if (!tensor) return "none";
  const TensorInfo& info = tensor->info;
  return absl::StrCat(
      Text(info.data_type), " ", Text(info.layout), " ", Text(info.shape),
      info.data_type == DataType::kBit
          ? absl::StrCat(" bit order ", Text(info.bit_order))
          : " zero points " + Text(info.quantization.zero_points));
}

std::string CaseGenerator::DescribeShape() const {
  return absl::StrCat("groups ", groups_, "; strides ", Text(window_.strides),
                      "; dilations ", Text(window_.dilations), "; pads ",
                      Text(window_.pads), "; auto_pad ",
                      Text(window_.auto_pad));
}

RandomCase CaseGenerator::Finish(LayerSpec layer,
                                 const std::string& description,
                                 double tolerance) {
  case_.description =
      absl::StrCat("input ", Describe(input_), "; ", description);
  case_.tolerance = tolerance;
  case_.spec = SingleLayerModel(input_.info, std::move(layer));
  case_.inputs = {std::move(input_)};
  return std::move(case_);
}

RandomCase CaseGenerator::FinishFixed(LayerSpec layer,
                                      const std::string& description,
                                      std::optional<TensorView> other) {
  RandomCase drawn = Finish(
      std::move(layer), absl::StrCat(description, "; other ", Describe(other)));
  drawn.spec.inputs[0].shape = drawn.inputs[0].info.shape;
  if (other) {
    drawn.spec.inputs.emplace_back(other->info).name = "other";
    drawn.spec.nodes[0].inputs.emplace_back("other");
    drawn.inputs.push_back(*std::move(other));
  }
  return drawn;
}

TensorView CaseGenerator::DrawTensor(DataType type, std::vector<int64_t> shape,
                                     Layout layout) {
  TensorView tensor;
  tensor.info.data_type = type;
  if (shape.size() == 4) tensor.info.layout = layout;
  tensor.info.shape = std::move(shape);
  if (Is8Bit(type)) {
    tensor.info.quantization.scales = {ScaleNear(0.03)};
    tensor.info.quantization.zero_points = {PickZeroPoint(type)};
  }
  if (IsFloat(type)) {
    FillFloats(tensor, [&](int64_t) {
      return ties_ ? static_cast<float>(Between(-8, 8)) / 2 : Fraction() * 4;
    });
  } else {
    FillBytes(tensor);
  }
  return tensor;
}

void CaseGenerator::AddSpecialFloats(TensorView& tensor, int count) {
  const DataType type = tensor.info.data_type;
  if (!IsFloat(type)) return;
  const uint8_t* const plain = tensor.data.data();
  FillFloats(tensor, [&](int64_t i) {
    return OneIn(count) ? SpecialFloat(type)
                        : reference::LoadNumber(type, plain, i);
  });
}

}  // namespace qconv::testing
