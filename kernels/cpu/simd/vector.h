// The compiler's vector types, in which the kernels are written once for every
// instruction set. A `Simd` class (simd_*.h) adds the few operations that have
// no operator.
//
// Files built for an instruction set must not emit a function that baseline
// code also uses, or the linker may keep their copy. So every function that
// they include is always inlined or is a template on the Simd class.

#ifndef QCONV_KERNELS_CPU_SIMD_VECTOR_H_
#define QCONV_KERNELS_CPU_SIMD_VECTOR_H_

#include <cstdint>
#include <cstring>

#define QCONV_INLINE [[gnu::always_inline]] inline
#define QCONV_INLINE_LAMBDA __attribute__((always_inline))
// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define QCONV_UNROLL _Pragma("GCC unroll 32")

namespace qconv::cpu {

template <typename T, int kLanes>
struct VectorOf {
  using Type [[gnu::vector_size(sizeof(T) * kLanes)]] = T;
};
template <typename T, int kLanes>
using Vector = typename VectorOf<T, kLanes>::Type;

// The base of a Simd class.
template <int kLaneCount>
struct VectorTypes {
  static constexpr int kLanes = kLaneCount;
  static constexpr int kBytes = 4 * kLanes;
  using U8 = Vector<uint8_t, kBytes>;
  using I8 = Vector<int8_t, kBytes>;
  using I32 = Vector<int32_t, kLanes>;
  // Sums are unsigned, because they may wrap.
  using U32 = Vector<uint32_t, kLanes>;
  using F32 = Vector<float, kLanes>;
};

template <typename To, typename From>
QCONV_INLINE To As(From value) {
  return __builtin_bit_cast(To, value);
}

template <typename To, typename From>
QCONV_INLINE To Convert(From value) {
  return __builtin_convertvector(value, To);
}

template <typename V, typename T>
QCONV_INLINE V Splat(T value) {
  // Subtracting zero keeps the sign of a float zero; adding would not.
  return value - V{};
}

template <typename V>
QCONV_INLINE V Load(const void* source) {
  V value;
  std::memcpy(&value, source, sizeof(V));
  return value;
}

template <typename V>
QCONV_INLINE void Store(V value, void* destination) {
  std::memcpy(destination, &value, sizeof(V));
}

// Touches only the first `bytes` bytes. The rest of the vector is zero.
template <typename V>
QCONV_INLINE V LoadFirst(const void* source, int64_t bytes) {
  if (bytes >= int64_t{sizeof(V)}) return Load<V>(source);
  V value{};
  std::memcpy(&value, source, bytes % sizeof(V));
  return value;
}

template <typename V>
QCONV_INLINE void StoreFirst(V value, int64_t bytes, void* destination) {
  if (bytes >= int64_t{sizeof(V)}) return Store(value, destination);
  const V copy = value;  // So that `value` itself need not live in memory.
  std::memcpy(destination, &copy, bytes % sizeof(V));
}

// The address need not be valid.
QCONV_INLINE void PrefetchToLevel2(const uint8_t* address) {
  __builtin_prefetch(address, /*rw=*/0, /*locality=*/2);
}

// Min, Max and Clamp keep a NaN in their first argument.
template <typename V>
QCONV_INLINE V Min(V a, V b) {
  return b < a ? b : a;
}

template <typename V>
QCONV_INLINE V Max(V a, V b) {
  return b > a ? b : a;
}

template <typename V, typename T>
QCONV_INLINE V Clamp(V value, T low, T high) {
  return Min(Max(value, Splat<V>(low)), Splat<V>(high));
}

// An 8-bit output's range, in the form that saturating packs want:
// byte = min(saturate_unsigned(value + offset), span) + low, wrapping.
struct ByteRange {
  int16_t offset;
  uint8_t span;
  uint8_t low;
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_SIMD_VECTOR_H_
