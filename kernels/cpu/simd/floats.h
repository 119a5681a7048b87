// Vectors of floats from and to the element types of tensors.

#ifndef QCONV_KERNELS_CPU_SIMD_FLOATS_H_
#define QCONV_KERNELS_CPU_SIMD_FLOATS_H_

#include <cstdint>

#include "kernels/cpu/simd/vector.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

// The first `count` elements, for a count of at most a vector. `type` is a
// float or an 8-bit one.
template <typename Simd>
QCONV_INLINE Simd::F32 LoadFloats(const uint8_t* source, DataType type,
                                  int count) {
  using F32 = Simd::F32;
  if (type == DataType::kFloat32) return LoadFirst<F32>(source, count * 4);
  if (type == DataType::kFloat16) {
    return Simd::FromHalves(
        LoadFirst<typename Simd::Halves>(source, count * 2));
  }
  const int sign = -Lowest(type);
  const auto bytes =
      As<typename Simd::I32>(Simd::LoadBytesAsLanes(source, count));
  return Convert<F32>((bytes ^ sign) - sign);
}

// `type` is a float.
template <typename Simd>
QCONV_INLINE void StoreFloats(typename Simd::F32 values, DataType type,
                              int count, uint8_t* destination) {
  if (type == DataType::kFloat32) {
    StoreFirst(values, count * 4, destination);
  } else {
    StoreFirst(Simd::ToHalves(values), count * 2, destination);
  }
}

// Anything beyond this is clamped by every 8-bit range.
inline constexpr int kFar = 1024;

// Into a range that is safe to round. NaN becomes 0.
template <typename F32>
QCONV_INLINE F32 ClampFar(F32 value) {
  // NOLINTNEXTLINE(misc-redundant-expression): false for NaN.
  return value == value ? Clamp(value, -float{kFar}, float{kFar}) : F32{};
}

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_SIMD_FLOATS_H_
