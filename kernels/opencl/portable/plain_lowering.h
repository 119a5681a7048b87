// The lowering of a layer that has one program and packs no weights.

#ifndef QCONV_KERNELS_OPENCL_PORTABLE_PLAIN_LOWERING_H_
#define QCONV_KERNELS_OPENCL_PORTABLE_PLAIN_LOWERING_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/opencl/portable/program.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl::portable {

// What a kernel needs of a device to give the reference's bytes.
enum class Needs {
  kNothing,
  // Denormals, and correctly rounded quotients and square roots.
  kExactFloats,
  // Those, and float64.
  kDoubles,
};

bool Has(const DeviceTraits& device, Needs needs);

struct PlainKernel {
  std::string_view name;
  Needs needs = Needs::kNothing;
  // Whether it works in groups of any multiple of kWorkItems, and with spare
  // work items at the end. LowerPlain may then enlarge those of its launches.
  bool allows_large_groups = false;
  // After those of ProgramText, and WORK_ITEMS.
  std::vector<Define> defines = {};
  // Text that is made for the layer, and comes before the files.
  std::string preamble = {};
  std::vector<std::string_view> files = {};
  // The layer's own memory. Each may be read past its end, as a tensor may.
  std::vector<std::span<const std::byte>> constants = {};
  // Constants that are made for the layer, and come after those.
  std::vector<std::vector<uint8_t>> tables = {};
  std::function<Launch(const Geometry& geometry, int64_t batch)> launch = {};
  // As Lowering::Claim. It changes the kernel to compute those that it takes.
  std::function<int(std::span<const Follower> followers, PlainKernel& kernel)>
      claim = {};
};

// Null if the device lacks what the kernel needs.
std::unique_ptr<Lowering> LowerPlain(PlainKernel kernel,
                                     const DeviceTraits& device);

template <typename Array>
std::span<const std::byte> ViewOf(const Array& values) {
  return std::as_bytes(std::span(values.data(), values.size()));
}

// A float as one of Launch::scalars.
inline int32_t BitsOf(float value) { return std::bit_cast<int32_t>(value); }

}  // namespace qconv::opencl::portable

#endif  // QCONV_KERNELS_OPENCL_PORTABLE_PLAIN_LOWERING_H_
