#include "kernels/opencl/portable/elementwise/lowerings.h"

#include <cstdint>
#include <iterator>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/integers.h"
#include "kernels/opencl/portable/elementwise/sources.h"
#include "kernels/opencl/portable/plain_lowering.h"
#include "kernels/opencl/portable/program.h"

namespace qconv::opencl::portable {
namespace {

// The elements of a work item, by the output's type.
constexpr int kItemBytes = 16;
constexpr int kItemFloats = 8;

// The axes along which an operand is broadcast.
constexpr int kRepeatsChannels = 1;
constexpr int kRepeatsColumns = 2;
constexpr int kRepeatsRows = 4;
constexpr int kRepeatsImages = 8;

static_assert(sizeof(ByteArithmetic) == 14 * sizeof(int32_t),
              "byte_pair.cl repeats its fields");

int Repeats(const ImageShape& operand, const ImageShape& output) {
  return (operand.channels != output.channels ? kRepeatsChannels : 0) |
         (operand.width != output.width ? kRepeatsColumns : 0) |
         (operand.height != output.height ? kRepeatsRows : 0);
}

// A program depends only on the kernel's file and on whether it has a constant
// operand.
std::unique_ptr<Lowering> LowerElements(PlainKernel kernel, bool has_constant,
                                        const DeviceTraits& device) {
  kernel.defines = {
      {"HAS_CONSTANT", has_constant},
      {"REPEATS_CHANNELS", kRepeatsChannels},
      {"REPEATS_COLUMNS", kRepeatsColumns},
      {"REPEATS_ROWS", kRepeatsRows},
      {"REPEATS_IMAGES", kRepeatsImages},
      {"OPERATOR_ADD", static_cast<int>(Operator::kAdd)},
      {"OPERATOR_SUBTRACT", static_cast<int>(Operator::kSubtract)},
      {"OPERATOR_MULTIPLY", static_cast<int>(Operator::kMultiply)},
      Enumerator("OPERATOR_DIVIDE", Operator::kDivide),
      Enumerator("OPERATOR_MINIMUM", Operator::kMinimum),
      Enumerator("OPERATOR_MAXIMUM", Operator::kMaximum),
      {"FUSED_SUM", static_cast<int>(Formula::kFusedSum)},
      {"DEQUANTIZED_SUM", static_cast<int>(Formula::kDequantizedSum)},
      {"INTEGER_SUM", static_cast<int>(Formula::kIntegerSum)},
      {"FIXED_POINT_SUM", static_cast<int>(Formula::kFixedPointSum)},
      {"FLOAT_PRODUCT", static_cast<int>(Formula::kFloatProduct)}};
  kernel.allows_large_groups = true;
  kernel.files.insert(kernel.files.begin(), kOperandsCl);
  return LowerPlain(std::move(kernel), device);
}

// In hexadecimal, which keeps every bit.
std::string DefineFloats(std::string_view name, std::span<const float> values) {
  const auto append = [](std::string* text, float value) {
    absl::StrAppendFormat(text, "%af", value);
  };
  return absl::StrFormat("#define %s %s\n", name,
                         absl::StrJoin(values, ", ", append));
}

}  // namespace

std::unique_ptr<Lowering> Lower(const Elementwise& layer,
                                const DeviceTraits& device) {
  const bool bytes = Is8Bit(layer.type);
  const bool has_constant = !layer.constant.empty();
  const auto launch = [=, &layer](const Geometry& geometry, int64_t batch) {
    const ImageShape& image = geometry.output;
    const int64_t elements = batch * image.elements();
    const int other_repeats =
        has_constant ? Repeats(layer.stated_shapes[1], image) | kRepeatsImages
                     : Repeats(geometry.other_inputs[0], image);
    return LinearLaunch(
        CeilDiv(elements, bytes ? kItemBytes : kItemFloats), kWorkItems,
        {elements, image.height, image.width, image.channels,
         Repeats(geometry.input, image), other_repeats,
         static_cast<int>(layer.type), layer.swapped,
         bytes ? layer.range.min : static_cast<int>(layer.op),
         bytes ? layer.range.max : static_cast<int>(layer.activation)});
  };
  PlainKernel kernel = {.name = "elementwise",
                        .needs = layer.op == Operator::kDivide
                                     ? Needs::kExactFloats
                                     : Needs::kNothing,
                        .files = {bytes ? kBytePairCl : kFloatPairCl},
                        .launch = launch};
  if (has_constant) kernel.constants.push_back(ViewOf(layer.constant));
  if (bytes) kernel.constants.push_back(ViewOf(std::span(&layer.bytes, 1)));
  return LowerElements(std::move(kernel), has_constant, device);
}

std::unique_ptr<Lowering> Lower(const Lookup& layer,
                                const DeviceTraits& device) {
  const auto launch = [](const Geometry& geometry, int64_t batch) {
    const int64_t elements = batch * geometry.output.elements();
    return LinearLaunch(CeilDiv(elements, kItemBytes), kWorkItems, {elements});
  };
  return LowerElements({.name = "lookup",
                        .files = {kLookupCl},
                        .constants = {ViewOf(layer.entries)},
                        .launch = launch},
                       /*has_constant=*/false, device);
}

void EndWithFunction(const Unary& layer, PlainKernel& kernel) {
  kernel.defines.insert(
      kernel.defines.end(),
      {Enumerator("FUNCTION_SQUARE_ROOT", FloatFunction::kSquareRoot),
       Enumerator("FUNCTION_FLOOR", FloatFunction::kFloor),
       Enumerator("FUNCTION_EXP", FloatFunction::kExp),
       Enumerator("FUNCTION_LOG", FloatFunction::kLog),
       Enumerator("FUNCTION_LOGISTIC", FloatFunction::kLogistic),
       Enumerator("FUNCTION_SILU", FloatFunction::kSilu)});
  kernel.preamble += DefineFloats("LOGISTIC_LIMIT", {&kLogisticLimit, 1}) +
                     DefineFloats("LOGISTIC_P", kLogisticP) +
                     DefineFloats("LOGISTIC_Q", kLogisticQ);
  kernel.files.insert(kernel.files.begin(), kFunctionsCl);
  kernel.launch = [&layer, own = std::move(kernel.launch)](
                      const Geometry& geometry, int64_t batch) {
    Launch launch = own(geometry, batch);
    launch.scalars.insert(
        launch.scalars.end(),
        {static_cast<int>(layer.function), static_cast<int>(layer.activation),
         BitsOf(layer.min), BitsOf(layer.max)});
    return launch;
  };
}

std::unique_ptr<Lowering> Lower(const Unary& layer,
                                const DeviceTraits& device) {
  const auto launch = [&layer](const Geometry& geometry, int64_t batch) {
    const int64_t elements = batch * geometry.output.elements();
    return LinearLaunch(
        CeilDiv(elements, kItemFloats), kWorkItems,
        {elements, static_cast<int>(layer.input_type),
         static_cast<int>(layer.output_type), layer.takes_sign,
         layer.zero_point, static_cast<int>(layer.sign_of_zero)});
  };
  PlainKernel kernel = {.name = "unary",
                        .needs = layer.function == FloatFunction::kNone
                                     ? Needs::kNothing
                                     : Needs::kExactFloats,
                        .allows_large_groups = true,
                        .files = {kUnaryCl},
                        .launch = launch};
  EndWithFunction(layer, kernel);
  return LowerPlain(std::move(kernel), device);
}

std::unique_ptr<Lowering> Lower(const Cast& layer, const DeviceTraits& device) {
  const auto launch = [&layer](const Geometry& geometry, int64_t batch) {
    const int64_t elements = batch * geometry.output.elements();
    return LinearLaunch(CeilDiv(elements, kItemFloats), kWorkItems,
                        {elements, static_cast<int>(layer.input_type),
                         static_cast<int>(layer.output_type)});
  };
  return LowerPlain({.name = "cast",
                     .allows_large_groups = true,
                     .files = {kCastCl},
                     .launch = launch},
                    device);
}

}  // namespace qconv::opencl::portable
