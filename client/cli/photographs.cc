#include "client/cli/photographs.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/printable.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/top_indices.h"
#include "client/cli/report.h"
#include "client/cli/tensor_files.h"
#include "client/pictures/picture.h"
#include "client/pictures/resize.h"

namespace qconv::cli {
namespace {

using pictures::Picture;

// For a model that leaves its height or width open.
constexpr int64_t kDefaultSide = 224;
constexpr int64_t kMaxSide = 16'384;
constexpr int kDefaultTop = 5;

// `values` is empty, or has one for all channels or one for each.
template <typename Values>
double OfChannel(const Values& values, int64_t channel, double otherwise) {
  if (values.empty()) return otherwise;
  return values[channel % values.size()];
}

// Each pixel's colours, or its brightness, from 0 to 255.
std::vector<double> Levels(const Picture& picture, int64_t channels) {
  const std::vector<uint8_t>& rgb = picture.pixels;
  if (channels == Picture::kChannels) return {rgb.begin(), rgb.end()};
  std::vector<double> grey;
  for (size_t i = 0; i < rgb.size(); i += Picture::kChannels) {
    grey.push_back(
        std::round(0.299 * rgb[i] + 0.587 * rgb[i + 1] + 0.114 * rgb[i + 2]));
  }
  return grey;
}

template <typename Element>
Array ToElements(const std::vector<double>& values, const v1::TensorInfo& input,
                 const PictureFlags& flags) {
  // Those of torchvision's and timm's ImageNet classifiers.
  constexpr double kMean[] = {0.485, 0.456, 0.406};
  constexpr double kStd[] = {0.229, 0.224, 0.225};
  using Limits = std::numeric_limits<Element>;
  const v1::Quantization& quantization = input.quantization();
  // TFLite's models fold their normalization into the input's quantization.
  const bool takes_pixels =
      Limits::is_integer && flags.mean.empty() && flags.std.empty() &&
      (input.layout() == v1::LAYOUT_NHWC || quantization.scales().empty());
  Array array = {
      .dtype = {Limits::is_integer ? (Limits::is_signed ? 'i' : 'u') : 'f',
                sizeof(Element)}};
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t channel = i % ChannelCount(input);
    double value =
        (values[i] / 255 - OfChannel(flags.mean, channel, kMean[channel])) /
        OfChannel(flags.std, channel, kStd[channel]);
    if constexpr (Limits::is_integer) {
      value =
          std::nearbyint(value / OfChannel(quantization.scales(), channel, 1)) +
          OfChannel(quantization.zero_points(), channel, 0);
      value = takes_pixels
                  ? values[i] + Limits::min()
                  : std::clamp<double>(value, Limits::min(), Limits::max());
    }
    const auto element = static_cast<Element>(value);
    array.data.append(reinterpret_cast<const char*>(&element), sizeof(element));
  }
  return array;
}

// From the real values of one image's scores.
void ToChances(std::span<double> scores) {
  const auto [least, most] = std::ranges::minmax(scores);
  if (least >= 0 && most <= 1) return;
  // The model ends before its softmax.
  double total = 0;
  for (double& score : scores) total += score = std::exp(score - most);
  for (double& score : scores) score /= total;
}

}  // namespace

absl::StatusOr<Array> PictureInput(std::string_view file,
                                   const v1::TensorInfo& input,
                                   const PictureFlags& flags) {
  const auto refusal = [&input] {
    return absl::InvalidArgumentError(
        absl::StrCat("got a picture, but the model's input ",
                     Quoted(input.name()), " is ", Describe(input),
                     "; expected an 8-bit or float image of 1 or 3 channels"));
  };
  const int64_t channels = ChannelCount(input);
  if (channels != 1 && channels != Picture::kChannels) return refusal();
  const auto side = [&input](int index) {
    const int64_t size =
        input.shape(index + (input.layout() == v1::LAYOUT_NHWC ? 1 : 2));
    return size > 0 ? size : kDefaultSide;
  };
  if (std::max(side(0), side(1)) > kMaxSide) return refusal();
  QCONV_ASSIGN_OR_RETURN(const Picture picture, pictures::DecodePicture(file));
  const std::vector<double> levels =
      Levels(pictures::Resized(picture, side(0), side(1)), channels);
  Array array;
  if (input.data_type() == v1::DATA_TYPE_UINT8) {
    array = ToElements<uint8_t>(levels, input, flags);
  } else if (input.data_type() == v1::DATA_TYPE_INT8) {
    array = ToElements<int8_t>(levels, input, flags);
  } else if (input.data_type() == v1::DATA_TYPE_FLOAT16) {
    array = ToElements<_Float16>(levels, input, flags);
  } else if (input.data_type() == v1::DATA_TYPE_FLOAT32) {
    array = ToElements<float>(levels, input, flags);
  } else {
    return refusal();
  }
  array.shape = {1, side(0), side(1), channels};
  return array;
}

absl::Status PrintTop(const v1::Tensor& scores,
                      std::span<const std::string> labels,
                      const PictureFlags& flags) {
  QCONV_ASSIGN_OR_RETURN(const Array array, ToArray(scores));
  QCONV_ASSIGN_OR_RETURN(std::vector<double> values, ToDoubles(array));
  const int64_t classes = std::ssize(values) / scores.shape(0);
  const v1::Quantization& quantization = scores.quantization();
  // Many files start with a class "background", which would shift every label.
  if (!flags.labels.empty() && std::ssize(labels) != classes) {
    return absl::InvalidArgumentError(
        absl::StrCat(flags.labels, ": got ", labels.size(),
                     " labels for the model's ", classes, " classes"));
  }
  for (int64_t image = 0; image < scores.shape(0); ++image) {
    const std::span<double> chances =
        std::span(values).subspan(image * classes, classes);
    for (int64_t i = 0; i < classes; ++i) {
      chances[i] = (chances[i] - OfChannel(quantization.zero_points(), i, 0)) *
                   OfChannel(quantization.scales(), i, 1);
    }
    ToChances(chances);
    if (image > 0) std::cout << '\n';
    for (const size_t index :
         TopIndices<double>(chances, flags.top.value_or(kDefaultTop))) {
      std::cout << absl::StreamFormat(
          "%5.1f%%  %s\n", 100 * chances[index],
          labels.empty() ? absl::StrCat(index) : Printable(labels[index]));
    }
  }
  return absl::OkStatus();
}

}  // namespace qconv::cli
