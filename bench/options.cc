#include "bench/options.h"

#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

ABSL_FLAG(std::string, layers, "",
          "A file in the format of workloads/layers.csv, the default. A "
          "network whose name starts with \"binary\" is binary.");
ABSL_FLAG(std::string, only, "",
          "Keeps the rows whose network and name contain this text.");
ABSL_FLAG(double, seconds, 0.05, "The time for each side of each row.");
ABSL_FLAG(bool, gemmlowp, false, "Rounds as GEMMLOWP, not ONNXRUNTIME.");
ABSL_FLAG(bool, int8_activations, false, "Uses INT8 activations, not UINT8.");
ABSL_FLAG(bool, uint8_weights, false,
          "Gives our side UINT8 weights with a zero point.");

namespace qconv::bench {

std::vector<LayerShape> Options::Layers(bool binary) const {
  std::vector<LayerShape> kept = layers;
  std::erase_if(kept, [&](const LayerShape& shape) {
    return shape.network.starts_with("binary") != binary;
  });
  return kept;
}

absl::StatusOr<Options> OptionsFromFlags() {
  Options options = {.layers = BuiltInLayers(),
                     .seconds = absl::GetFlag(FLAGS_seconds)};
  if (!(options.seconds > 0)) {
    return absl::InvalidArgumentError("--seconds must be positive");
  }
  if (const std::string path = absl::GetFlag(FLAGS_layers); !path.empty()) {
    QCONV_ASSIGN_OR_RETURN(options.layers, ReadLayers(path));
  }
  std::erase_if(options.layers, [](const LayerShape& shape) {
    return !absl::StrContains(absl::StrCat(shape.network, " ", shape.Name()),
                              absl::GetFlag(FLAGS_only));
  });
  if (options.layers.empty()) {
    return absl::InvalidArgumentError("--only matches no layer");
  }
  if (absl::GetFlag(FLAGS_gemmlowp)) {
    options.problem.rounding = Rounding::kGemmlowp;
  }
  if (absl::GetFlag(FLAGS_int8_activations)) {
    options.problem.input_type = DataType::kInt8;
  }
  if (absl::GetFlag(FLAGS_uint8_weights)) {
    options.problem.weight_type = DataType::kUint8;
  }
  return options;
}

}  // namespace qconv::bench
