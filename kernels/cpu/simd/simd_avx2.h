// simd_portable.h's operations in AVX2, FMA and F16C.

#ifndef QCONV_KERNELS_CPU_SIMD_SIMD_AVX2_H_
#define QCONV_KERNELS_CPU_SIMD_SIMD_AVX2_H_

#include <immintrin.h>

#include <cstdint>

#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {

struct Avx2Simd : VectorTypes<8> {
  using Halves = Vector<uint16_t, kLanes>;

  // 12 sums, 2 vectors of weights, a source and a product fill the registers.
  static constexpr int kMaxVectors = 2;
  static constexpr int MaxPixels(int /*vectors*/) { return 6; }

  QCONV_INLINE static I32 RoundToInt(F32 value) {
    return As<I32>(_mm256_cvtps_epi32(value));
  }

  QCONV_INLINE static I32 MultiplyHighRounded(I32 a, const int32_t* b) {
    const __m256i half = _mm256_set1_epi64x(int64_t{1} << 31);
    const __m256i a_odd = _mm256_shuffle_epi32(As<__m256i>(a), 0xF5);
    const __m256i even = _mm256_mul_epi32(As<__m256i>(a), Load<__m256i>(b));
    const __m256i odd = _mm256_mul_epi32(a_odd, Load<__m256i>(b + 1));
    return As<I32>(_mm256_blend_epi32(_mm256_shuffle_epi32(even + half, 0xF5),
                                      odd + half, 0xAA));
  }

  template <int kPixels, int kVectors>
  QCONV_INLINE static void StoreBytes(const I32 (&values)[kPixels][kVectors],
                                      ByteRange range, int count,
                                      uint8_t* const (&outputs)[kPixels]) {
    using Bytes = Vector<uint8_t, 16>;
    Bytes bytes[kPixels];
    QCONV_UNROLL for (int p = 0; p < kPixels; ++p) {
      const __m256i shorts = _mm256_adds_epi16(
          _mm256_packs_epi32(As<__m256i>(values[p][0]),
                             As<__m256i>(values[p][kVectors - 1])),
          _mm256_set1_epi16(range.offset));
      // Packs work within each half of a register; the shuffle undoes that.
      const __m128i packed = _mm_packus_epi16(
          _mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1));
      bytes[p] = Min(As<Bytes>(_mm_shuffle_epi32(packed, 0xD8)),
                     Splat<Bytes>(range.span)) +
                 range.low;
    }
    QCONV_UNROLL for (int p = 0; p < kPixels; ++p) {
      if constexpr (kVectors == 1) {
        StoreFirst(As<Vector<uint64_t, 2>>(bytes[p])[0], count, outputs[p]);
      } else {
        StoreFirst(bytes[p], count, outputs[p]);
      }
    }
  }

  // Loads a vector of 16-bit elements, for winograd.h.
  QCONV_INLINE static __m256i WidenBytes(const uint8_t* bytes) {
    return _mm256_cvtepu8_epi16(Load<__m128i>(bytes));
  }

  QCONV_INLINE static U32 LoadBytesAsLanes(const uint8_t* source, int count) {
    return As<U32>(_mm256_cvtepu8_epi32(
        _mm_cvtsi64_si128(LoadFirst<int64_t>(source, count))));
  }

  QCONV_INLINE static uint32_t BitsWhereAtMost(I32 a, I32 b) {
    return _mm256_movemask_ps(As<__m256>(a > b)) ^ 0xFF;
  }
  QCONV_INLINE static uint32_t BitsWhereAbove(F32 a, F32 b) {
    return _mm256_movemask_ps(As<__m256>(a > b));
  }
  QCONV_INLINE static uint32_t BitsWhereAbove(I8 a, I8 b) {
    return _mm256_movemask_epi8(As<__m256i>(a > b));
  }

  QCONV_INLINE static F32 MultiplyAdd(F32 a, F32 b, F32 c) {
    return _mm256_fmadd_ps(a, b, c);
  }

  QCONV_INLINE static F32 FromHalves(Halves halves) {
    return _mm256_cvtph_ps(As<__m128i>(halves));
  }

  QCONV_INLINE static Halves ToHalves(F32 value) {
    return As<Halves>(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
  }
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_SIMD_SIMD_AVX2_H_
