#include "kernels/opencl/portable/variants.h"

#include <algorithm>
#include <memory>
#include <string_view>
#include <variant>

#include "kernels/layers/any_layer.h"
#include "kernels/opencl/portable/conv/conv.h"
#include "kernels/opencl/portable/conversions/lowerings.h"
#include "kernels/opencl/portable/detection/lowerings.h"
#include "kernels/opencl/portable/dynamic/lowerings.h"
#include "kernels/opencl/portable/elementwise/lowerings.h"
#include "kernels/opencl/portable/movement/lowerings.h"
#include "kernels/opencl/portable/program.h"
#include "kernels/opencl/portable/reductions/lowerings.h"

namespace qconv::opencl {
namespace {

bool FitsWorkGroups(const DeviceTraits& device) {
  return device.max_work_group_size >= portable::kWorkItems;
}

bool Lists(const DeviceTraits& device, std::string_view extension) {
  return std::ranges::find(device.extensions, extension) !=
         device.extensions.end();
}

bool HasDp4a(const DeviceTraits& device) {
  return FitsWorkGroups(device) && device.nvidia_compute_capability >= 61;
}

bool HasKhrDot(const DeviceTraits& device) {
  return FitsWorkGroups(device) && Lists(device, "cl_khr_integer_dot_product");
}

bool HasArmDot(const DeviceTraits& device) {
  return FitsWorkGroups(device) &&
         Lists(device, "cl_arm_integer_dot_product_int8");
}

template <const portable::DotProduct& kDot>
std::unique_ptr<Lowering> LowerWithDot(const Layer& layer,
                                       const DeviceTraits& device) {
  const auto* conv = std::get_if<Int8Conv>(&layer);
  if (conv == nullptr || !portable::UsesDotProduct(*conv)) return nullptr;
  return portable::Lower(*conv, device, kDot);
}

std::unique_ptr<Lowering> LowerAny(const Layer& layer,
                                   const DeviceTraits& device) {
  return std::visit(
      [&](const auto& kind) -> std::unique_ptr<Lowering> {
        if constexpr (requires { portable::Lower(kind, device); }) {
          return portable::Lower(kind, device);
        }
        // The engine runs such a layer on the reference.
        return nullptr;
      },
      layer);
}

constexpr Variant kVariants[] = {
    {"dp4a", HasDp4a, LowerWithDot<portable::kDp4aDot>,
     /*needs_self_check=*/true},
    {"khr_dot", HasKhrDot, LowerWithDot<portable::kKhrDot>,
     /*needs_self_check=*/true},
    {"arm_dot", HasArmDot, LowerWithDot<portable::kArmDot>,
     /*needs_self_check=*/true},
    {"portable", FitsWorkGroups, LowerAny},
};

}  // namespace

std::span<const Variant> PortableVariants() { return kVariants; }

}  // namespace qconv::opencl
