// simd_portable.h's operations in AVX-512 F, BW, DQ and VL.

#ifndef QCONV_KERNELS_CPU_SIMD_SIMD_AVX512_H_
#define QCONV_KERNELS_CPU_SIMD_SIMD_AVX512_H_

#include <immintrin.h>

#include <cstdint>

#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {

struct Avx512Simd : VectorTypes<16> {
  using Halves = Vector<uint16_t, kLanes>;

  static constexpr int kRoundDown = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;

  // At most 24 sums. More than 8 pixels would not leave each a register for
  // its address.
  static constexpr int kMaxVectors = 4;
  static constexpr int MaxPixels(int vectors) { return vectors == 4 ? 6 : 8; }

  // Selects the first `count` elements, for count < 256.
  QCONV_INLINE static uint64_t FirstMask(int64_t count) {
    return _bzhi_u64(~uint64_t{0}, count);
  }

  // Transposes the 16 words as a 4x4 matrix. Packs and unpacks work within each
  // quarter of a register, and this puts their result in order.
  QCONV_INLINE static __m512i TransposeWords(__m512i words) {
    const I32 order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return _mm512_permutexvar_epi32(As<__m512i>(order), words);
  }

  // Lane i of the result is the sum of the lanes of vectors[i].
  QCONV_INLINE static __m512i SumEach(__m512i (&vectors)[kLanes]) {
    // Each round adds neighbouring lanes, and so halves the vectors.
    const U32 even = {0,  2,  4,  6,  8,  10, 12, 14,
                      16, 18, 20, 22, 24, 26, 28, 30};
    QCONV_UNROLL for (int round = 1; round <= 4; ++round) {
      QCONV_UNROLL for (int64_t i = 0; i < kLanes >> round; ++i) {
        const __m512i a = vectors[2 * i];
        const __m512i b = vectors[2 * i + 1];
        vectors[i] = _mm512_add_epi32(
            _mm512_permutex2var_epi32(a, As<__m512i>(even), b),
            _mm512_permutex2var_epi32(a, As<__m512i>(even + 1), b));
      }
    }
    return vectors[0];
  }

  QCONV_INLINE static I32 RoundToInt(F32 value) {
    return As<I32>(_mm512_cvtps_epi32(value));
  }

  QCONV_INLINE static I32 MultiplyHighRounded(I32 a, const int32_t* b) {
    const __m512i half = _mm512_set1_epi64(int64_t{1} << 31);
    const __m512i a_odd = _mm512_shuffle_epi32(As<__m512i>(a), _MM_PERM_DDBB);
    const __m512i even = _mm512_mul_epi32(As<__m512i>(a), Load<__m512i>(b));
    const __m512i odd = _mm512_mul_epi32(a_odd, Load<__m512i>(b + 1));
    return As<I32>(_mm512_mask_shuffle_epi32(odd + half, 0x5555, even + half,
                                             _MM_PERM_DDBB));
  }

  // Quarter q of the result holds quarter q of each vector in turn.
  QCONV_INLINE static __m512i PackBytes(const I32 (&values)[4],
                                        ByteRange range) {
    const __m512i low =
        _mm512_packs_epi32(As<__m512i>(values[0]), As<__m512i>(values[1]));
    const __m512i high =
        _mm512_packs_epi32(As<__m512i>(values[2]), As<__m512i>(values[3]));
    const __m512i offset = _mm512_set1_epi16(range.offset);
    const auto bytes = As<U8>(_mm512_packus_epi16(
        _mm512_adds_epi16(low, offset), _mm512_adds_epi16(high, offset)));
    return As<__m512i>(Min(bytes, Splat<U8>(range.span)) + range.low);
  }

  template <int kPixels, int kVectors>
  QCONV_INLINE static void StoreBytes(const I32 (&values)[kPixels][kVectors],
                                      ByteRange range, int count,
                                      uint8_t* const (&outputs)[kPixels]) {
    // Narrow pixels share the four vectors that pack into one.
    constexpr int kShared = 4 / kVectors;
    const uint64_t mask = FirstMask(count);
    QCONV_UNROLL for (int first = 0; first < kPixels; first += kShared) {
      const int filled = Min(kShared, kPixels - first) * kVectors;
      I32 words[4];
      QCONV_UNROLL for (int i = 0; i < 4; ++i) {
        words[i] = values[first + i % filled / kVectors][i % kVectors];
      }
      const __m512i bytes = TransposeWords(PackBytes(words, range));
      if constexpr (kShared == 1) {
        _mm512_mask_storeu_epi8(outputs[first], mask, bytes);
      } else if constexpr (kShared == 2) {
        const __m256i parts[] = {_mm512_castsi512_si256(bytes),
                                 _mm512_extracti64x4_epi64(bytes, 1)};
        QCONV_UNROLL for (int i = 0; i < filled / kVectors; ++i) {
          _mm256_mask_storeu_epi8(outputs[first + i], mask, parts[i]);
        }
      } else {
        const __m128i parts[] = {_mm512_castsi512_si128(bytes),
                                 _mm512_extracti32x4_epi32(bytes, 1),
                                 _mm512_extracti32x4_epi32(bytes, 2),
                                 _mm512_extracti32x4_epi32(bytes, 3)};
        QCONV_UNROLL for (int i = 0; i < filled; ++i) {
          _mm_mask_storeu_epi8(outputs[first + i], mask, parts[i]);
        }
      }
    }
  }

  // Loads a vector of 16-bit elements, for winograd.h.
  QCONV_INLINE static __m512i WidenBytes(const uint8_t* bytes) {
    return _mm512_cvtepu8_epi16(Load<__m256i>(bytes));
  }

  QCONV_INLINE static U32 LoadBytesAsLanes(const uint8_t* source, int count) {
    return As<U32>(
        _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(FirstMask(count), source)));
  }

  QCONV_INLINE static uint32_t BitsWhereAtMost(I32 a, I32 b) {
    return _mm512_cmple_epi32_mask(As<__m512i>(a), As<__m512i>(b));
  }
  QCONV_INLINE static uint32_t BitsWhereAbove(F32 a, F32 b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ);
  }
  QCONV_INLINE static uint64_t BitsWhereAbove(I8 a, I8 b) {
    return _mm512_cmpgt_epi8_mask(As<__m512i>(a), As<__m512i>(b));
  }

  QCONV_INLINE static F32 MultiplyAdd(F32 a, F32 b, F32 c) {
    return _mm512_fmadd_ps(a, b, c);
  }

  // These two are for SplitScale. The first is fused, and rounds down.
  QCONV_INLINE static F32 MultiplyAddDown(F32 a, F32 b, F32 c) {
    return _mm512_fmadd_round_ps(a, b, c, kRoundDown);
  }
  QCONV_INLINE static I32 RoundTiesUp(F32 value) {
    return As<I32>(_mm512_cvt_roundps_epi32(
        _mm512_add_round_ps(value, _mm512_set1_ps(0.5F), kRoundDown),
        kRoundDown));
  }

  QCONV_INLINE static F32 FromHalves(Halves halves) {
    return _mm512_cvtph_ps(As<__m256i>(halves));
  }

  QCONV_INLINE static Halves ToHalves(F32 value) {
    return As<Halves>(_mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
  }
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_SIMD_SIMD_AVX512_H_
