#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "kernels/opencl/nvidia/gemm/gemm_lowering.h"
#include "kernels/opencl/nvidia/int8_output.h"
#include "kernels/opencl/nvidia/lowerings.h"
#include "kernels/opencl/nvidia/sources.h"

namespace qconv::opencl::nvidia {
namespace {

bool HasWordOutput(const Int8Conv& layer) {
  const Requantization& stage = layer.requantization;
  return ElementBytes(stage.output_type) == 4 && layer.bias.full.empty() &&
         stage.activation != Activation::kHardSwish &&
         stage.activation != Activation::kSigmoid;
}

class Int8Gemm : public GemmLowering {
 public:
  Int8Gemm(const Int8Conv& layer, const Int8Output& output,
           Instruction instruction, const DeviceTraits& device)
      : GemmLowering(layer.shape, layer.input_type,
                     {.type = layer.requantization.output_type,
                      .input_sums = output.input_sums(),
                      .tables = output.tables_used()},
                     instruction, device),
        stage_(layer.requantization),
        output_(output) {}

  int64_t constant_bytes() const override {
    return packed_bytes() + output_.table_bytes();
  }

  std::vector<std::vector<uint8_t>> Constants() const override {
    return {
        PackWeights([&](int channel, int64_t tap, std::span<uint8_t> bytes) {
          int64_t index = tap * shape_.group_inputs;
          for (uint8_t& byte : bytes)
            byte = channel < 0 ? 1 : output_.Weight(channel, index++);
        }),
        output_.Tables(joined_)};
  }

 private:
  std::string_view DefineOutput(SourceBuilder& source) const override {
    output_.Define(joined_, source);
    source.Define("BYTE_OUTPUT", Is8Bit(stage_.output_type));
    source.Define("FLOAT_OUTPUT", stage_.output_type == DataType::kFloat32);
    source.Define("RELU", stage_.activation == Activation::kRelu);
    source.Define("RELU6", stage_.activation == Activation::kRelu6);
    return kGemmInt8Source;
  }

  void AppendScalars(std::vector<int32_t>& scalars) const override {
    output_.AppendScalars(joined_, scalars);
  }

  const Requantization& stage_;
  const Int8Output output_;
};

}  // namespace

std::unique_ptr<Lowering> LowerInt8Gemm(const Layer& layer,
                                        const DeviceTraits& device,
                                        Instruction instruction) {
  const auto* const conv = std::get_if<Int8Conv>(&layer);
  if (conv == nullptr || !(Int8Output::Takes(*conv) || HasWordOutput(*conv)))
    return nullptr;
  const GemmLayout layout(conv->shape, conv->input_type);
  if (!layout.Addressable()) return nullptr;
  const Int8Output output(*conv, layout.channels);
  // A pixel has one sum of inputs for a whole slice. Each group of a slice also
  // multiplies the others' inputs by zero, which must stay cheap.
  constexpr int64_t kMostSharedBytes = 384;
  if (layout.slice_groups > 1 &&
      (output.input_sums() || layout.slice_bytes > kMostSharedBytes))
    return nullptr;
  return std::make_unique<Int8Gemm>(*conv, output, instruction, device);
}

}  // namespace qconv::opencl::nvidia
