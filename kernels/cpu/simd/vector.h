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
#include <type_traits>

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

// The next four move part of a vector in chunks whose sizes are the bits of
// `bytes`. A memcpy of that size would be a call, and reading its result as one
// vector would then wait for its stores: together some 40 cycles.

// kBytes bytes, in a form that can be halved and joined in registers.
template <int kBytes>
using Chunk =
    std::conditional_t<kBytes == 8, uint64_t, Vector<uint64_t, kBytes / 8>>;

template <int kBytes>
QCONV_INLINE Chunk<kBytes> LoadChunks(const uint8_t* source, int64_t bytes) {
  if constexpr (kBytes == 8) {
    uint64_t word = (bytes & 1) != 0 ? source[bytes & 6] : 0;
    if ((bytes & 2) != 0)
      word = word << 16 | Load<uint16_t>(source + (bytes & 4));
    if ((bytes & 4) != 0) word = word << 32 | Load<uint32_t>(source);
    return word;
  } else {
    constexpr int kHalf = kBytes / 2;
    Chunk<kHalf> low = LoadChunks<kHalf>(source + (bytes & kHalf), bytes);
    Chunk<kHalf> high = {};
    if ((bytes & kHalf) != 0) {
      high = low;
      low = Load<Chunk<kHalf>>(source);
    }
    if constexpr (kBytes == 16) {
      return Chunk<16>{low, high};
    } else if constexpr (kBytes == 32) {
      return __builtin_shufflevector(low, high, 0, 1, 2, 3);
    } else {
      return __builtin_shufflevector(low, high, 0, 1, 2, 3, 4, 5, 6, 7);
    }
  }
}

template <int kBytes>
QCONV_INLINE void StoreChunks(Chunk<kBytes> value, int64_t bytes,
                              uint8_t* destination) {
  if constexpr (kBytes == 8) {
    if ((bytes & 4) != 0) Store<uint32_t>(value, destination);
    value >>= 8 * (bytes & 4);
    if ((bytes & 2) != 0) Store<uint16_t>(value, destination + (bytes & 4));
    value >>= 8 * (bytes & 2);
    if ((bytes & 1) != 0) Store<uint8_t>(value, destination + (bytes & 6));
  } else {
    constexpr int kHalf = kBytes / 2;
    Chunk<kHalf> low;
    Chunk<kHalf> high;
    if constexpr (kBytes == 16) {
      low = value[0];
      high = value[1];
    } else if constexpr (kBytes == 32) {
      low = __builtin_shufflevector(value, value, 0, 1);
      high = __builtin_shufflevector(value, value, 2, 3);
    } else {
      low = __builtin_shufflevector(value, value, 0, 1, 2, 3);
      high = __builtin_shufflevector(value, value, 4, 5, 6, 7);
    }
    if ((bytes & kHalf) != 0) {
      Store(low, destination);
      low = high;
    }
    StoreChunks<kHalf>(low, bytes, destination + (bytes & kHalf));
  }
}

// Touches only the first `bytes` bytes. The rest of the vector is zero.
template <typename V>
QCONV_INLINE V LoadFirst(const void* source, int64_t bytes) {
  if (bytes >= int64_t{sizeof(V)}) [[likely]]
    return Load<V>(source);
  const auto* const first = static_cast<const uint8_t*>(source);
  if constexpr (sizeof(V) == 4) {
    return As<V>(static_cast<uint32_t>(LoadChunks<8>(first, bytes & 3)));
  } else {
    return As<V>(LoadChunks<sizeof(V)>(first, bytes));
  }
}

template <typename V>
QCONV_INLINE void StoreFirst(V value, int64_t bytes, void* destination) {
  if (bytes >= int64_t{sizeof(V)}) [[likely]]
    return Store(value, destination);
  auto* const first = static_cast<uint8_t*>(destination);
  if constexpr (sizeof(V) == 4) {
    StoreChunks<8>(As<uint32_t>(value), bytes & 3, first);
  } else {
    StoreChunks<sizeof(V)>(As<Chunk<sizeof(V)>>(value), bytes, first);
  }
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
