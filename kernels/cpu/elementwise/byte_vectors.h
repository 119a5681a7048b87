// Whole vectors of bytes, on each instruction set. For kernels.cc only.
//
// A vector is widened into four of 32-bit lanes, and narrowed again. The lanes
// are in whichever order saturating packs undo, so no byte ever crosses a
// 16-byte boundary.

#ifndef QCONV_KERNELS_CPU_ELEMENTWISE_BYTE_VECTORS_H_
#define QCONV_KERNELS_CPU_ELEMENTWISE_BYTE_VECTORS_H_

#include <cstdint>

#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {

#ifdef __AVX512F__

struct Avx512Bytes : NativeSimd {
  QCONV_INLINE static U8 LoadPart(const uint8_t* source, int64_t count) {
    return As<U8>(_mm512_maskz_loadu_epi8(FirstMask(count), source));
  }
  QCONV_INLINE static void StorePart(U8 bytes, int64_t count,
                                     uint8_t* destination) {
    _mm512_mask_storeu_epi8(destination, FirstMask(count), As<__m512i>(bytes));
  }

  QCONV_INLINE static U8 Pick(U8 bytes, U8 places) {
    return As<U8>(_mm512_shuffle_epi8(As<__m512i>(bytes), As<__m512i>(places)));
  }

  QCONV_INLINE static U8 Narrow(const I32 (&values)[4], int16_t offset) {
    __m512i shorts[2];
    QCONV_UNROLL for (int i = 0; i < 4; i += 2) {
      shorts[i / 2] =
          _mm512_adds_epi16(_mm512_packs_epi32(As<__m512i>(values[i]),
                                               As<__m512i>(values[i + 1])),
                            _mm512_set1_epi16(offset));
    }
    return As<U8>(_mm512_packus_epi16(shorts[0], shorts[1]));
  }

  // Without VBMI the narrowest permutation is of 16-bit words, so this finds
  // the pair of entries, and then the one.
  QCONV_INLINE static U8 LookUp(const uint8_t* table, U8 bytes) {
    using U16 = Vector<uint16_t, 32>;
    // Of the byte in each word's low half, in that half.
    const auto entries = [table](U16 indices) {
      const auto pairs = [&](int first) {
        return As<U16>(_mm512_permutex2var_epi16(
            Load<__m512i>(table + first), As<__m512i>(indices >> 1),
            Load<__m512i>(table + first + 64)));
      };
      const U16 pair = (indices & 128) != 0 ? pairs(128) : pairs(0);
      return (indices & 1) != 0 ? pair >> 8 : pair;
    };
    const auto words = As<U16>(bytes);
    return As<U8>((entries(words) & 255) | entries(words >> 8) << 8);
  }

  // In assembly, as the compiler is not told of VBMI: some processors lack it.
  QCONV_INLINE static U8 LookUpByVbmi(const uint8_t* table, U8 bytes) {
    const auto entries = [&](int first) {
      U8 indices = bytes;
      asm("vpermi2b %2, %1, %0"
          : "+v"(indices)
          : "v"(Load<U8>(table + first)), "v"(Load<U8>(table + first + 64)));
      return indices;
    };
    const U8 low = entries(0);
    const U8 high = entries(128);
    return bytes < 128 ? low : high;
  }
};
using ByteSimd = Avx512Bytes;

#else

struct UnmaskedBytes : NativeSimd {
  QCONV_INLINE static U8 LoadPart(const uint8_t* source, int64_t count) {
    return LoadFirst<U8>(source, count);
  }
  QCONV_INLINE static void StorePart(U8 bytes, int64_t count,
                                     uint8_t* destination) {
    StoreFirst(bytes, count, destination);
  }
};

#ifdef __AVX2__

struct Avx2Bytes : UnmaskedBytes {
  QCONV_INLINE static U8 Pick(U8 bytes, U8 places) {
    return As<U8>(_mm256_shuffle_epi8(As<__m256i>(bytes), As<__m256i>(places)));
  }

  QCONV_INLINE static U8 Narrow(const I32 (&values)[4], int16_t offset) {
    const auto shorts = [offset](I32 low, I32 high) {
      return _mm256_adds_epi16(
          _mm256_packs_epi32(As<__m256i>(low), As<__m256i>(high)),
          _mm256_set1_epi16(offset));
    };
    return As<U8>(_mm256_packus_epi16(shorts(values[0], values[1]),
                                      shorts(values[2], values[3])));
  }

  // Sixteen entries at a time. The addition sets the top bit of every index
  // outside them.
  QCONV_INLINE static U8 LookUp(const uint8_t* table, U8 bytes) {
    U8 entries = {};
    QCONV_UNROLL for (int first = 0; first < 256; first += 16) {
      entries |= Pick(
          As<U8>(_mm256_broadcastsi128_si256(Load<__m128i>(table + first))),
          As<U8>(_mm256_adds_epu8(As<__m256i>(bytes), _mm256_set1_epi8(0x70))));
      bytes -= 16;
    }
    return entries;
  }
};
using ByteSimd = Avx2Bytes;

#else

// The comments here are the contract of all three.
struct PortableBytes : UnmaskedBytes {
  // Each value plus `offset`, saturated to 0 to 255. Each vector gives a
  // quarter of the bytes.
  QCONV_INLINE static U8 Narrow(const I32 (&values)[4], int16_t offset) {
    U32 bytes = {};
    QCONV_UNROLL for (int i = 0; i < 4; ++i) {
      bytes |= As<U32>(Clamp(values[i] + offset, 0, 255)) << 8 * i;
    }
    return As<U8>(bytes);
  }

  QCONV_INLINE static U8 LookUp(const uint8_t* table, U8 bytes) {
    for (int i = 0; i < kBytes; ++i) bytes[i] = table[bytes[i]];
    return bytes;
  }
};
using ByteSimd = PortableBytes;

#endif
#endif

// Widens the bytes that Narrow takes from its vector `quarter`, each into the
// lowest byte of a lane, or into the highest.
struct Widener {
  using U8 = ByteSimd::U8;
  using U32 = ByteSimd::U32;

#ifdef __AVX2__
  QCONV_INLINE static Widener Of(int quarter, bool highest) {
    U32 lanes = {};
    QCONV_UNROLL for (int lane = 0; lane < ByteSimd::kLanes; ++lane) {
      lanes[lane] = quarter * 4 + lane % 4;
    }
    // Pick gives zero for a place from 128.
    return {As<U8>(highest ? lanes << 24 | 0x808080 : lanes | 0x80808000)};
  }
  QCONV_INLINE U32 operator()(U8 bytes) const {
    return As<U32>(ByteSimd::Pick(bytes, places));
  }

  U8 places;
#else
  QCONV_INLINE static Widener Of(int quarter, bool highest) {
    return {8 * quarter, highest ? 24 : 0};
  }
  QCONV_INLINE U32 operator()(U8 bytes) const {
    return (As<U32>(bytes) >> down & 255) << up;
  }

  int down;
  int up;
#endif
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_ELEMENTWISE_BYTE_VECTORS_H_
