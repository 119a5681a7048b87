// simd_portable.h's operations for 64-bit Arm, where NEON does them better.

#ifndef QCONV_KERNELS_CPU_SIMD_SIMD_NEON_H_
#define QCONV_KERNELS_CPU_SIMD_SIMD_NEON_H_
#ifdef __aarch64__

#include <arm_neon.h>

#include <cstdint>

#include "kernels/cpu/simd/simd_portable.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {

struct NeonSimd : PortableSimd {
  // 24 sums, 4 vectors of weights and the sources fill the registers.
  static constexpr int kMaxVectors = 4;
  static constexpr int MaxPixels(int /*vectors*/) { return 6; }

  QCONV_INLINE static I32 RoundToInt(F32 value) {
    return As<I32>(vcvtnq_s32_f32(As<float32x4_t>(value)));
  }

  QCONV_INLINE static I32 MultiplyHighRounded(I32 a, const int32_t* b) {
    const auto left = As<int32x4_t>(a);
    const int32x4_t right = vld1q_s32(b);
    const int64x2_t low = vmull_s32(vget_low_s32(left), vget_low_s32(right));
    return As<I32>(vrshrn_high_n_s64(vrshrn_n_s64(low, 32),
                                     vmull_high_s32(left, right), 32));
  }

  template <int kPixels, int kVectors>
  QCONV_INLINE static void StoreBytes(const I32 (&values)[kPixels][kVectors],
                                      ByteRange range, int count,
                                      uint8_t* const (&outputs)[kPixels]) {
    QCONV_UNROLL for (int p = 0; p < kPixels; ++p) {
      int16x8_t shorts[2];
      QCONV_UNROLL for (int half = 0; half < 2; ++half) {
        const auto low = As<int32x4_t>(values[p][2 * half % kVectors]);
        const auto high = As<int32x4_t>(values[p][(2 * half + 1) % kVectors]);
        shorts[half] = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(low), high),
                                  vdupq_n_s16(range.offset));
      }
      const auto bytes =
          As<U8>(vqmovun_high_s16(vqmovun_s16(shorts[0]), shorts[1]));
      StoreFirst(Min(bytes, Splat<U8>(range.span)) + range.low, count,
                 outputs[p]);
    }
  }
};

}  // namespace qconv::cpu

#endif  // __aarch64__
#endif  // QCONV_KERNELS_CPU_SIMD_SIMD_NEON_H_
