// The operator `detect_boxes`.

#ifndef QCONV_ENGINE_OPS_REDUCTIONS_DETECT_BOXES_H_
#define QCONV_ENGINE_OPS_REDUCTIONS_DETECT_BOXES_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/detection.h"
#include "kernels/layers/types.h"

namespace qconv {

struct DetectBoxesSpec {
  static constexpr std::string_view kName = "detect_boxes";

  std::vector<float> anchors = {};
  std::vector<float> divisors = {};
  int32_t background_classes = 0;
  float min_score = 0;
  float max_overlap = 0;
  int32_t max_detections = 0;
  int32_t max_per_class = 0;
};

absl::StatusOr<CheckedLayer> Check(const DetectBoxesSpec& spec,
                                   LayerInputs inputs, ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const DecodeBoxes& layer,
                                    InputShapes inputs);
int64_t WorkOf(const DecodeBoxes& layer, const Geometry& geometry);

absl::StatusOr<Geometry> GeometryOf(const Suppression& layer,
                                    InputShapes inputs);
int64_t WorkOf(const Suppression& layer, const Geometry& geometry);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_REDUCTIONS_DETECT_BOXES_H_
