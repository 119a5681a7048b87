// What the portable lowerings share: how a program is put together and
// launched.

#ifndef QCONV_KERNELS_OPENCL_PORTABLE_PROGRAM_H_
#define QCONV_KERNELS_OPENCL_PORTABLE_PROGRAM_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/opencl/variant.h"

namespace qconv::opencl::portable {

// The work items of a group, in most kernels. A program keeps to one number,
// because some drivers compile a kernel again for each.
inline constexpr int kWorkItems = 64;

struct Define {
  std::string_view name;
  int value = 1;
};

template <typename Enum>
constexpr Define Enumerator(std::string_view name, Enum value) {
  return {name, static_cast<int>(value)};
}

// The defines, the files that every kernel uses, and then `files`.
std::string ProgramText(bool keeps_denormals, std::vector<Define> defines,
                        const std::vector<std::string_view>& files);

// One dimension of at least `items` work items. Each scalar fits an int.
Launch LinearLaunch(int64_t items, int group_items,
                    const std::vector<int64_t>& scalars);

template <typename Array>
std::vector<uint8_t> BytesOf(const Array& values) {
  const auto* first = reinterpret_cast<const uint8_t*>(values.data());
  return {first, first + std::span(values).size_bytes()};
}

}  // namespace qconv::opencl::portable

#endif  // QCONV_KERNELS_OPENCL_PORTABLE_PROGRAM_H_
