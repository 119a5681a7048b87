// Lowers convolutions to gemm.cl and direct.cl.

#ifndef QCONV_KERNELS_OPENCL_PORTABLE_CONV_CONV_H_
#define QCONV_KERNELS_OPENCL_PORTABLE_CONV_CONV_H_

#include <memory>
#include <string_view>

#include "kernels/layers/conv.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl::portable {

// One of dot.cl's ways to multiply four bytes by four.
struct DotProduct {
  // Ends the kernel's name.
  std::string_view suffix;
  std::string_view define;
  std::string_view build_options;
};

inline constexpr DotProduct kPlainDot = {"", "DOT_PLAIN", ""};
inline constexpr DotProduct kDp4aDot = {"_dp4a", "DOT_DP4A", ""};
inline constexpr DotProduct kArmDot = {"_arm_dot", "DOT_ARM", ""};
// Compilers may declare this extension's functions only for a later language.
inline constexpr DotProduct kKhrDot = {"_khr_dot", "DOT_KHR", "-cl-std=CL3.0"};

// Whether the layer runs as a GEMM, where the dot product matters.
bool UsesDotProduct(const Int8Conv& conv);

std::unique_ptr<Lowering> Lower(const Int8Conv& conv,
                                const DeviceTraits& device,
                                const DotProduct& dot = kPlainDot);
std::unique_ptr<Lowering> Lower(const WideSums& sums,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const FloatConv& conv,
                                const DeviceTraits& device);
std::unique_ptr<Lowering> Lower(const BinaryConv& conv,
                                const DeviceTraits& device);

}  // namespace qconv::opencl::portable

#endif  // QCONV_KERNELS_OPENCL_PORTABLE_CONV_CONV_H_
