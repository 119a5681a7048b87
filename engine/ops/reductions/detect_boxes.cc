#include "engine/ops/reductions/detect_boxes.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/ops/movement/operand.h"
#include "engine/ops/movement/slice.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/reductions/input_check.h"
#include "engine/tensor/errors.h"
#include "kernels/layers/shared_array.h"

namespace qconv {
namespace {

constexpr std::string_view kName = DetectBoxesSpec::kName;
constexpr int64_t kMaxDetections = 1024;

absl::Status CheckOperands(LayerInputs inputs) {
  if (inputs.size() != 2) {
    return WrongField("the number of inputs", inputs.size(), "2 for ", kName);
  }
  for (const int i : {0, 1}) {
    const TensorInfo& input = *inputs[i];
    const std::string field = absl::StrCat("inputs[", i, "]");
    QCONV_RETURN_IF_ERROR(CheckBytesOrFloat32(input.data_type, field, kName));
    QCONV_RETURN_IF_ERROR(CheckPerTensor(input.quantization, field));
    if (input.shape.size() != 3 || input.shape[1] != inputs[0]->shape[1] ||
        (i == 0 && input.shape[2] < 4)) {
      return WrongField(
          field + ".shape", Text(input.shape),
          i == 0 ? "[N, anchors, 4 or more]"
                 : "[N, anchors, classes], with the anchors of inputs[0]");
    }
    QCONV_RETURN_IF_ERROR(CheckFixedAndInOrder(input, field, kName));
  }
  return CheckLimit("the number of anchors", inputs[0]->shape[1],
                    "boxes in a list", Suppression::kMaxBoxes);
}

absl::Status CheckDecoding(const DetectBoxesSpec& spec,
                           const ImageShape& scores) {
  if (std::ssize(spec.anchors) != 4 * scores.width) {
    return WrongField("the number of values in detect_boxes.anchors",
                      spec.anchors.size(), "4 for each of ", scores.width,
                      " anchors");
  }
  if (spec.divisors.size() != 4 ||
      !std::ranges::all_of(spec.divisors, [](float value) {
        return std::isfinite(value) && value > 0;
      })) {
    return WrongField("detect_boxes.divisors", Text(spec.divisors),
                      "4 finite positive values");
  }
  if (spec.background_classes < 0 ||
      spec.background_classes >= scores.channels) {
    return WrongField("detect_boxes.background_classes",
                      spec.background_classes, "0 to ", scores.channels - 1);
  }
  if (std::isnan(spec.min_score)) {
    return WrongField("detect_boxes.min_score", "NaN", "a number");
  }
  return absl::OkStatus();
}

absl::Status CheckSuppression(const DetectBoxesSpec& spec) {
  if (!(spec.max_overlap >= 0 && spec.max_overlap <= 1)) {
    return WrongField("detect_boxes.max_overlap", Text(spec.max_overlap),
                      "0 to 1");
  }
  if (spec.max_detections < 1) {
    return WrongField("detect_boxes.max_detections", spec.max_detections,
                      "at least 1");
  }
  if (spec.max_per_class < 0) {
    return WrongField("detect_boxes.max_per_class", spec.max_per_class,
                      "at least 0");
  }
  return CheckLimit("detect_boxes.max_detections", spec.max_detections,
                    "detections", kMaxDetections);
}

Preparation Decoding(const DetectBoxesSpec& spec, LayerInputs inputs) {
  const auto operand = [](const TensorInfo& input) {
    return DecodeBoxes::Operand{input.data_type, input.quantization.scale(),
                                input.quantization.zero_point()};
  };
  DecodeBoxes layer = {.encodings = operand(*inputs[0]),
                       .scores = operand(*inputs[1]),
                       .per_class = spec.max_per_class > 0,
                       .background_classes = spec.background_classes,
                       .min_score = spec.min_score,
                       .anchors = SharedArray(spec.anchors)};
  std::ranges::copy(spec.divisors, layer.divisors.begin());
  std::vector<int> reads = {0, 1};
  if (!layer.per_class) reads.push_back(2);
  return {.layer = std::move(layer),
          .output_type = DataType::kFloat32,
          .reads = std::move(reads),
          .ends_inputs = true};
}

// Adds input 2: the best class of each anchor.
absl::Status FindBestClasses(const DetectBoxesSpec& spec,
                             const TensorInfo& scores,
                             std::vector<Preparation>& steps,
                             ModelBudget& budget) {
  const int64_t first = spec.background_classes;
  if (first > 0) {
    const SliceSpec classes = {
        .starts = {0, first},
        .sizes = {scores.shape[1], scores.shape[2] - first}};
    QCONV_ASSIGN_OR_RETURN(CheckedLayer slice, Check(classes, scores, budget));
    steps.push_back({.input = 2,
                     .layer = std::move(slice.layer),
                     .output_type = scores.data_type,
                     .reads = {1}});
  }
  steps.push_back({.input = 2,
                   .layer = ArgMax{.type = scores.data_type,
                                   .index_type = DataType::kInt32},
                   .output_type = DataType::kInt32,
                   .reads = {first > 0 ? 2 : 1}});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CheckedLayer> Check(const DetectBoxesSpec& spec,
                                   LayerInputs inputs, ModelBudget& budget) {
  QCONV_RETURN_IF_ERROR(CheckOperands(inputs));
  const TensorInfo& scores = *inputs[1];
  QCONV_RETURN_IF_ERROR(CheckDecoding(spec, DimensionsOf(scores).image));
  QCONV_RETURN_IF_ERROR(CheckSuppression(spec));
  QCONV_RETURN_IF_ERROR(
      budget.Reserve(4 * std::ssize(spec.anchors), "detect_boxes.anchors"));

  CheckedLayer checked = {
      .layer = Suppression{spec.max_detections, spec.max_overlap},
      .output_type = DataType::kFloat32,
      .output_shape = {scores.shape[0], spec.max_detections,
                       Detection::kChannels}};
  std::vector<Preparation>& steps = checked.preparations;
  if (spec.max_per_class == 0) {
    QCONV_RETURN_IF_ERROR(FindBestClasses(spec, scores, steps, budget));
    steps.push_back(Decoding(spec, inputs));
    return checked;
  }
  // The classes' lists are thinned out, and then ranked as one.
  const int64_t each = std::min(spec.max_per_class, spec.max_detections);
  const int64_t all = each * (scores.shape[2] - spec.background_classes);
  QCONV_RETURN_IF_ERROR(
      CheckLimit("detect_boxes.max_per_class times the number of classes", all,
                 "boxes in a list", Suppression::kMaxBoxes));
  steps.push_back(Decoding(spec, inputs));
  steps.push_back({.layer = Suppression{each, spec.max_overlap},
                   .output_type = DataType::kFloat32});
  steps.push_back(
      {.layer = StridedCopy{DataType::kFloat32,
                            ImageShape{1, all, Detection::kChannels}},
       .output_type = DataType::kFloat32});
  checked.layer =
      Suppression{spec.max_detections, std::numeric_limits<float>::infinity()};
  return checked;
}

absl::StatusOr<Geometry> GeometryOf(const DecodeBoxes& layer,
                                    InputShapes inputs) {
  const ImageShape& scores = inputs[1];
  const int64_t lists =
      layer.per_class ? scores.channels - layer.background_classes : 1;
  return Geometry{.input = inputs.front(),
                  .output = {lists, scores.width, Detection::kChannels}};
}

int64_t WorkOf(const DecodeBoxes& /*layer*/, const Geometry& geometry) {
  // Mostly two exponentials.
  constexpr int64_t kPerBox = 64;
  return SaturatingProduct({geometry.output.pixels(), kPerBox});
}

absl::StatusOr<Geometry> GeometryOf(const Suppression& layer,
                                    InputShapes inputs) {
  Geometry geometry = SameSize(inputs);
  geometry.output.width = layer.count;
  return geometry;
}

int64_t WorkOf(const Suppression& layer, const Geometry& geometry) {
  return SaturatingProduct({ElementCount(geometry.input), layer.count});
}

}  // namespace qconv
