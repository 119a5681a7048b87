#include "kernels/opencl/portable/program.h"

#include <cstddef>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "kernels/layers/types.h"
#include "kernels/opencl/portable/sources.h"

namespace qconv::opencl::portable {
namespace {

constexpr Define kEnumerators[] = {
    Enumerator("TYPE_INT8", DataType::kInt8),
    Enumerator("TYPE_UINT8", DataType::kUint8),
    Enumerator("TYPE_INT16", DataType::kInt16),
    Enumerator("TYPE_INT32", DataType::kInt32),
    Enumerator("TYPE_FLOAT16", DataType::kFloat16),
    Enumerator("TYPE_FLOAT32", DataType::kFloat32),
    Enumerator("TYPE_BIT", DataType::kBit),
    Enumerator("ACTIVATION_RELU", Activation::kRelu),
    Enumerator("ACTIVATION_RELU6", Activation::kRelu6),
    Enumerator("ACTIVATION_HARD_SWISH", Activation::kHardSwish),
    Enumerator("ACTIVATION_SIGMOID", Activation::kSigmoid),
    Enumerator("ROUNDING_GEMMLOWP", Rounding::kGemmlowp),
    Enumerator("ROUNDING_TFLITE_SINGLE", Rounding::kTfliteSingle),
    Enumerator("ROUNDING_MNN", Rounding::kMnn),
    Enumerator("ROUNDING_MEGENGINE", Rounding::kMegEngine),
    Enumerator("ROUNDING_FLOAT64", Rounding::kFloat64),
};

}  // namespace

std::string ProgramText(bool keeps_denormals, std::vector<Define> defines,
                        const std::vector<std::string_view>& files) {
  defines.push_back({"FLUSHES_DENORMALS", keeps_denormals ? 0 : 1});
  defines.insert(defines.end(), std::begin(kEnumerators),
                 std::end(kEnumerators));
  std::string text;
  for (const auto& [name, value] : defines) {
    absl::StrAppend(&text, "#define ", name, " ", value, "\n");
  }
  absl::StrAppend(&text, kSettingsH, kElementsCl, kExactFloatCl, kEpilogueCl);
  for (const std::string_view file : files) text += file;
  return text;
}

Launch LinearLaunch(int64_t items, int group_items,
                    const std::vector<int64_t>& scalars) {
  return {.global = {static_cast<size_t>(RoundUp(items, group_items)), 1, 1},
          .local = {static_cast<size_t>(group_items), 1, 1},
          .scalars = {scalars.begin(), scalars.end()}};
}

}  // namespace qconv::opencl::portable
