// The operations that the kernels need beyond operators, for any processor.
// Their comments here are the contract of every Simd class.

#ifndef QCONV_KERNELS_CPU_SIMD_SIMD_PORTABLE_H_
#define QCONV_KERNELS_CPU_SIMD_SIMD_PORTABLE_H_

#include <cstdint>

#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {

struct PortableSimd : VectorTypes<4> {
  using Halves = Vector<uint16_t, kLanes>;

  // The tile. This one is awkward on purpose, to exercise the drivers.
  static constexpr int kMaxVectors = 2;
  static constexpr int MaxPixels(int /*vectors*/) { return 3; }

  // Ties go to even. Needs |value| < 2^31, and may saturate beyond 2^15.
  QCONV_INLINE static I32 RoundToInt(F32 value) {
    constexpr float kDropsFraction = 0x1.8p23f;
    return Convert<I32>(Clamp(value, -32768.f, 32767.f) + kDropsFraction -
                        kDropsFraction);
  }

  // (a * b + 2^31) >> 32. `b` is readable for one lane more.
  QCONV_INLINE static I32 MultiplyHighRounded(I32 a, const int32_t* b) {
    I32 high;
    for (int i = 0; i < kLanes; ++i) {
      high[i] = static_cast<int32_t>((int64_t{a[i]} * b[i] + (1U << 31)) >> 32);
    }
    return high;
  }

  // Stores each pixel's first `count` lanes, which reach its last vector.
  template <int kPixels, int kVectors>
  QCONV_INLINE static void StoreBytes(const I32 (&values)[kPixels][kVectors],
                                      ByteRange range, int count,
                                      uint8_t* const (&outputs)[kPixels]) {
    for (int p = 0; p < kPixels; ++p) {
      for (int v = 0; v < kVectors; ++v) {
        const I32 clamped =
            Clamp(values[p][v], -range.offset, range.span - range.offset);
        StoreFirst(Convert<Vector<uint8_t, kLanes>>(clamped + range.offset +
                                                    range.low),
                   count - v * kLanes, outputs[p] + v * kLanes);
      }
    }
  }

  // The first `count` bytes, each in a lane.
  QCONV_INLINE static U32 LoadBytesAsLanes(const uint8_t* source, int count) {
    return Convert<U32>(LoadFirst<Vector<uint8_t, kLanes>>(source, count));
  }

  // Bit i is set where lane i of a comparison's result is true.
  QCONV_INLINE static uint32_t BitsWhereAtMost(I32 a, I32 b) {
    return LaneBits(a <= b);
  }
  QCONV_INLINE static uint32_t BitsWhereAbove(F32 a, F32 b) {
    return LaneBits(a > b);
  }
  QCONV_INLINE static uint16_t BitsWhereAbove(I8 a, I8 b) {
    // The product gathers a bit of each byte in its top one.
    const auto bits = (As<Vector<uint64_t, 2>>(a > b) & 0x0101010101010101U) *
                          0x0102040810204080U >>
                      56;
    return static_cast<uint16_t>(bits[0] | bits[1] << 8);
  }
  QCONV_INLINE static uint32_t LaneBits(I32 comparison) {
    const I32 bits = comparison & I32{1, 2, 4, 8};
    return bits[0] | bits[1] | bits[2] | bits[3];
  }

  // a * b + c, fused or not.
  QCONV_INLINE static F32 MultiplyAdd(F32 a, F32 b, F32 c) { return a * b + c; }

  QCONV_INLINE static F32 FromHalves(Halves halves) {
    return Convert<F32>(As<Vector<_Float16, kLanes>>(halves));
  }

  // To float16, with ties to even.
  QCONV_INLINE static Halves ToHalves(F32 value) {
    return As<Halves>(Convert<Vector<_Float16, kLanes>>(value));
  }
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_SIMD_SIMD_PORTABLE_H_
