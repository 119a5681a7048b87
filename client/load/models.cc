#include "client/load/models.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "engine/tensor/limits.h"
#include "proto/convert/convert.h"
#include "qconv/tensor.h"

namespace qconv::load {
namespace {

template <typename T, typename Draw>
void Fill(std::string& data, Draw draw) {
  for (size_t offset = 0; offset < data.size(); offset += sizeof(T)) {
    const T value = static_cast<T>(draw());
    std::memcpy(&data[offset], &value, sizeof(T));
  }
}

template <typename Conv>
void SetFilter(const LayerShape& layer, v1::DataType type, Conv& conv,
               Random& random) {
  v1::Tensor& weights = *conv.mutable_weights();
  weights.set_data_type(type);
  weights.set_layout(v1::LAYOUT_OHWI);
  for (const int size : {layer.out_channels, layer.kernel_h, layer.kernel_w,
                         layer.in_channels / layer.groups}) {
    weights.add_shape(size);
  }
  FillRandomly(weights, random);
  conv.set_groups(layer.groups);
  conv.mutable_window()->mutable_strides()->Resize(2, layer.stride);
  conv.mutable_window()->mutable_dilations()->Resize(2, layer.dilation);
  conv.mutable_window()->mutable_pads()->Resize(4, layer.pad);
}

std::vector<LayerShape> AllLayers() {
  LayerShape small = {.network = "small",
                      .height = 16,
                      .width = 16,
                      .in_channels = 32,
                      .out_channels = 32,
                      .kernel_h = 3,
                      .kernel_w = 3,
                      .pad = 1};
  std::vector<LayerShape> layers = {small};
  small.network = "small_binary";
  layers.push_back(small);
  for (const LayerShape& layer : BuiltInLayers()) layers.push_back(layer);
  return layers;
}

}  // namespace

void FillRandomly(v1::Tensor& tensor, Random& random) {
  const int64_t bytes = ByteSize(FromProto(tensor).info);
  std::string& data = *tensor.mutable_data();
  data.resize(bytes);
  const auto real = [&random] {
    return std::uniform_real_distribution<float>(-1, 1)(random);
  };
  switch (tensor.data_type()) {
    case v1::DATA_TYPE_FLOAT32:
      return Fill<float>(data, real);
    case v1::DATA_TYPE_FLOAT16:
      return Fill<_Float16>(data, real);
    default:
      return Fill<uint8_t>(data, [&random] { return random(); });
  }
}

absl::StatusOr<WeightedModel> RandomLayer(const LayerShape& layer, bool binary,
                                          Random& random) {
  if (layer.in_channels % layer.groups != 0 ||
      layer.out_channels % layer.groups != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("groups: got ", layer.groups,
                     ", expected a divisor of both channel counts"));
  }
  const int64_t depth = SaturatingProduct(
      {layer.kernel_h, layer.kernel_w, layer.in_channels / layer.groups});
  if (SaturatingProduct({depth, layer.out_channels}) > Limits().model_bytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the layer has more than ", Limits().model_bytes, " weights"));
  }

  WeightedModel result = {.model = {},
                          .height = layer.height,
                          .width = layer.width,
                          .weight = layer.count};
  v1::TensorInfo& input = *result.model.add_inputs();
  input.set_name("input");
  input.set_layout(v1::LAYOUT_NHWC);
  input.mutable_shape()->Resize(3, kAnySize);
  input.add_shape(layer.in_channels);
  v1::Node& node = *result.model.add_nodes();
  node.add_inputs(input.name());
  node.set_output("output");
  result.model.add_outputs(node.output());

  if (binary) {
    input.set_data_type(v1::DATA_TYPE_BIT);
    v1::BinaryConv& conv = *node.mutable_binary_conv();
    SetFilter(layer, v1::DATA_TYPE_BIT, conv, random);
    conv.mutable_output()->set_data_type(v1::DATA_TYPE_BIT);
    return result;
  }
  input.set_data_type(v1::DATA_TYPE_UINT8);
  *input.mutable_quantization() = PerTensor(1, 128);
  v1::Conv& conv = *node.mutable_conv();
  SetFilter(layer, v1::DATA_TYPE_INT8, conv, random);
  // Sums spread as 74^2 * sqrt(depth), which this scale turns into 43 steps.
  // Saturated outputs would hide a wrong sum.
  *conv.mutable_output()->mutable_quantization() =
      PerTensor(128 * std::sqrt(static_cast<float>(depth)), 128);
  return result;
}

std::vector<std::string> BuiltInNames() {
  std::vector<std::string> names;
  for (const LayerShape& layer : AllLayers()) {
    if (std::ranges::count(names, layer.network) == 0) {
      names.push_back(layer.network);
    }
  }
  return names;
}

std::vector<WeightedModel> BuiltInModels(std::string_view name,
                                         Random& random) {
  const bool binary = absl::StrContains(name, "binary");
  std::vector<WeightedModel> models;
  for (const LayerShape& layer : AllLayers()) {
    if (layer.network != name) continue;
    models.push_back(RandomLayer(layer, binary, random).value());
  }
  return models;
}

}  // namespace qconv::load
