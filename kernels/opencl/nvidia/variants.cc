#include "kernels/opencl/nvidia/variants.h"

#include <array>
#include <memory>
#include <span>

#include "kernels/opencl/nvidia/lowerings.h"

namespace qconv::opencl {
namespace {

using nvidia::Instruction;

template <int kLowest, int kHighest = 999>
bool HasCapability(const DeviceTraits& device) {
  return device.nvidia_compute_capability >= kLowest &&
         device.nvidia_compute_capability <= kHighest;
}

template <auto kLower, Instruction kInstruction>
std::unique_ptr<Lowering> With(const Layer& layer, const DeviceTraits& device) {
  return kLower(layer, device, kInstruction);
}

// wgmma exists on Hopper alone. cp.async came with Ampere, and cvt.pack with
// Turing.
constexpr auto kVariants = std::to_array<Variant>({
    {"int8_depthwise_dp4a", HasCapability<75>, nvidia::LowerDepthwise, true},
    {"int8_wgmma", HasCapability<90, 90>,
     With<nvidia::LowerInt8Gemm, Instruction::kWgmma>, true},
    {"int8_mma", HasCapability<80>,
     With<nvidia::LowerInt8Gemm, Instruction::kMma>, true},
    {"binary_wgmma", HasCapability<90, 90>,
     With<nvidia::LowerBinaryGemm, Instruction::kWgmma>, true},
    {"binary_mma", HasCapability<80>,
     With<nvidia::LowerBinaryGemm, Instruction::kMma>, true},
    {"int8_max_pool", HasCapability<80>, nvidia::LowerMaxPool, true},
    {"int8_average_pool", HasCapability<80>, nvidia::LowerAveragePool, true},
    {"int8_expand_depthwise", HasCapability<80>, nvidia::LowerExpandDepthwise,
     true, /*makes_blocks=*/true},
    {"int8_bottleneck", HasCapability<90, 90>, nvidia::LowerBottleneck, true,
     /*makes_blocks=*/true},
    {"int8_stem", HasCapability<90, 90>, nvidia::LowerStem, true,
     /*makes_blocks=*/true},
});

}  // namespace

std::span<const Variant> NvidiaVariants() { return kVariants; }

}  // namespace qconv::opencl
