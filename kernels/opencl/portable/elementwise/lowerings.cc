#include "kernels/opencl/portable/elementwise/lowerings.h"

#include <cstdint>
#include <iterator>
#include <span>
#include <string>
#include <string_view>
#include <vector>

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
class ElementLowering : public LayerLowering {
 public:
  std::string KernelName(int /*tile*/) const override {
    return std::string(name_);
  }

  ProgramSource Source(int /*tile*/) const override {
    ProgramSource source;
    source.text = ProgramText(
        keeps_denormals_,
        {{"WORK_ITEMS", kWorkItems},
         {"HAS_CONSTANT", has_constant() ? 1 : 0},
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
         Enumerator("FUNCTION_SQUARE_ROOT", FloatFunction::kSquareRoot),
         Enumerator("FUNCTION_FLOOR", FloatFunction::kFloor),
         Enumerator("FUNCTION_EXP", FloatFunction::kExp),
         Enumerator("FUNCTION_LOG", FloatFunction::kLog),
         Enumerator("FUNCTION_LOGISTIC", FloatFunction::kLogistic),
         Enumerator("FUNCTION_SILU", FloatFunction::kSilu),
         {"FUSED_SUM", static_cast<int>(Formula::kFusedSum)},
         {"DEQUANTIZED_SUM", static_cast<int>(Formula::kDequantizedSum)},
         {"INTEGER_SUM", static_cast<int>(Formula::kIntegerSum)},
         {"FIXED_POINT_SUM", static_cast<int>(Formula::kFixedPointSum)},
         {"FLOAT_PRODUCT", static_cast<int>(Formula::kFloatProduct)}},
        {kOperandsCl, file_});
    return source;
  }

 protected:
  ElementLowering(std::string_view name, std::string_view file,
                  const DeviceTraits& device)
      : name_(name), file_(file), keeps_denormals_(device.keeps_denormals) {}

  virtual bool has_constant() const { return false; }

 private:
  std::string_view name_;
  std::string_view file_;
  bool keeps_denormals_;
};

class PairLowering : public ElementLowering {
 public:
  PairLowering(const Elementwise& layer, const DeviceTraits& device)
      : ElementLowering("elementwise",
                        Is8Bit(layer.type) ? kBytePairCl : kFloatPairCl,
                        device),
        layer_(layer) {}

  int64_t constant_bytes() const override {
    return std::ssize(layer_.constant) + int64_t{sizeof(ByteArithmetic)};
  }

  std::vector<std::vector<uint8_t>> Constants() const override {
    std::vector<std::vector<uint8_t>> constants;
    if (has_constant()) {
      constants.emplace_back(layer_.constant.begin(), layer_.constant.end());
      // It is read as a tensor is.
      constants.back().resize(layer_.constant.size() + kTensorSlackBytes);
    }
    if (Is8Bit(layer_.type))
      constants.push_back(BytesOf(std::span(&layer_.bytes, 1)));
    return constants;
  }

  Launch LaunchFor(int /*tile*/, const Geometry& geometry,
                   int64_t batch) const override {
    const ImageShape& image = geometry.output;
    const int64_t elements = batch * image.elements();
    const int other_repeats =
        has_constant()
            ? Repeats(layer_.stated_shapes[1], image) | kRepeatsImages
            : Repeats(geometry.other_inputs[0], image);
    const bool bytes = Is8Bit(layer_.type);
    return LinearLaunch(
        CeilDiv(elements, bytes ? kItemBytes : kItemFloats), kWorkItems,
        {elements, image.height, image.width, image.channels,
         Repeats(geometry.input, image), other_repeats,
         static_cast<int>(layer_.type), layer_.swapped,
         bytes ? layer_.range.min : static_cast<int>(layer_.op),
         bytes ? layer_.range.max : static_cast<int>(layer_.activation)});
  }

 protected:
  bool has_constant() const override { return !layer_.constant.empty(); }

 private:
  const Elementwise& layer_;
};

class LookupLowering : public ElementLowering {
 public:
  LookupLowering(const Lookup& layer, const DeviceTraits& device)
      : ElementLowering("lookup", kLookupCl, device), layer_(layer) {}

  int64_t constant_bytes() const override { return std::ssize(layer_.entries); }
  std::vector<std::vector<uint8_t>> Constants() const override {
    return {BytesOf(layer_.entries)};
  }

  Launch LaunchFor(int /*tile*/, const Geometry& geometry,
                   int64_t batch) const override {
    const int64_t elements = batch * geometry.output.elements();
    return LinearLaunch(CeilDiv(elements, kItemBytes), kWorkItems, {elements});
  }

 private:
  const Lookup& layer_;
};

class UnaryLowering : public ElementLowering {
 public:
  UnaryLowering(const Unary& layer, const DeviceTraits& device)
      : ElementLowering("unary", kUnaryCl, device), layer_(layer) {}

  int64_t constant_bytes() const override { return 0; }
  std::vector<std::vector<uint8_t>> Constants() const override { return {}; }

  Launch LaunchFor(int /*tile*/, const Geometry& geometry,
                   int64_t batch) const override {
    const int64_t elements = batch * geometry.output.elements();
    return LinearLaunch(
        CeilDiv(elements, kItemFloats), kWorkItems,
        {elements, static_cast<int>(layer_.input_type),
         static_cast<int>(layer_.output_type), layer_.takes_sign,
         layer_.zero_point, static_cast<int>(layer_.sign_of_zero),
         static_cast<int>(layer_.activation), BitsOf(layer_.min),
         BitsOf(layer_.max), static_cast<int>(layer_.function)});
  }

 private:
  const Unary& layer_;
};

}  // namespace

std::unique_ptr<Lowering> Lower(const Elementwise& layer,
                                const DeviceTraits& device) {
  if (layer.op == Operator::kDivide && !Has(device, Needs::kExactFloats))
    return nullptr;
  return std::make_unique<PairLowering>(layer, device);
}

std::unique_ptr<Lowering> Lower(const Lookup& layer,
                                const DeviceTraits& device) {
  return std::make_unique<LookupLowering>(layer, device);
}

std::unique_ptr<Lowering> Lower(const Unary& layer,
                                const DeviceTraits& device) {
  if (layer.function != FloatFunction::kNone &&
      !Has(device, Needs::kExactFloats))
    return nullptr;
  return std::make_unique<UnaryLowering>(layer, device);
}

std::unique_ptr<Lowering> Lower(const Cast& layer, const DeviceTraits& device) {
  const auto launch = [&layer](const Geometry& geometry, int64_t batch) {
    const int64_t elements = batch * geometry.output.elements();
    return LinearLaunch(CeilDiv(elements, kItemFloats), kWorkItems,
                        {elements, static_cast<int>(layer.input_type),
                         static_cast<int>(layer.output_type)});
  };
  return LowerPlain({.name = "cast", .files = {kCastCl}, .launch = launch},
                    device);
}

}  // namespace qconv::opencl::portable
