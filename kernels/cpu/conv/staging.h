// Turns input elements into the words that kernels multiply.
//
// An `Elements` class describes one kind of word:
//   ConvertRun  is Microkernel::convert;
//   Interleave  makes the words of one column from its rows.

#ifndef QCONV_KERNELS_CPU_CONV_STAGING_H_
#define QCONV_KERNELS_CPU_CONV_STAGING_H_

#include <cstdint>

#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/product_tile.h"
#include "kernels/cpu/simd/floats.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

// XOR with this makes an 8-bit element unsigned.
QCONV_INLINE uint8_t SignFlip(DataType type) {
  return type == DataType::kInt8 ? 0x80 : 0;
}

// 8-bit elements widened to 16 bits.
template <typename Simd>
struct ShortElements : ProductOf<Simd, SumKind::kInteger, 2> {
  using U32 = Simd::U32;

  static void ConvertRun(const uint8_t* __restrict input, DataType input_type,
                         int64_t count, uint8_t* __restrict destination) {
    const uint8_t flip = SignFlip(input_type);
    for (int64_t i = 0; i < count; ++i) {
      Store<uint16_t>(input[i] ^ flip, destination + 2 * i);
    }
  }

  template <int kVectors>
  QCONV_INLINE static void Interleave(const uint8_t* const* rows, int taps,
                                      int channels, DataType input_type,
                                      U32 (&words)[kVectors]) {
    const uint32_t flip = SignFlip(input_type) * 0x10001U;
    QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
      const int lane = v * Simd::kLanes;
      const int count = v + 1 < kVectors ? Simd::kLanes : channels - lane;
      words[v] = Splat<U32>(flip);
      QCONV_UNROLL for (int tap = 0; tap < taps; ++tap) {
        words[v] ^= Simd::LoadBytesAsLanes(rows[tap] + lane, count) << 16 * tap;
      }
    }
  }
};

template <typename Simd>
struct FloatElements : ProductOf<Simd, SumKind::kFloat, 1> {
  using U32 = Simd::U32;

  static void ConvertRun(const uint8_t* input, DataType input_type,
                         int64_t count, uint8_t* destination) {
    for (int64_t i = 0; i < count; i += Simd::kLanes) {
      const int lanes = Min<int64_t>(count - i, Simd::kLanes);
      StoreFirst(LoadFloats<Simd>(input + i * ElementBytes(input_type),
                                  input_type, lanes),
                 lanes * 4, destination + i * 4);
    }
  }

  template <int kVectors>
  QCONV_INLINE static void Interleave(const uint8_t* const* rows, int /*taps*/,
                                      int channels, DataType input_type,
                                      U32 (&words)[kVectors]) {
    QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
      const int lane = v * Simd::kLanes;
      const int count = v + 1 < kVectors ? Simd::kLanes : channels - lane;
      words[v] = As<U32>(LoadFloats<Simd>(
          rows[0] + lane * ElementBytes(input_type), input_type, count));
    }
  }
};

// The rows of an InterleaveJob from row_offsets[first].
template <int kTaps>
class TapRows {
 public:
  QCONV_INLINE TapRows(const InterleaveJob& job, int64_t first)
      : padding_(job.padding) {
    QCONV_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
      const int64_t row = job.row_offsets[first + tap];
      // A padded row masks the column away and so stays on the padding.
      starts_[tap] = row < 0 ? padding_ : job.image + row;
      masks_[tap] = ~row >> 63;
    }
  }

  QCONV_INLINE void At(int64_t column_offset,
                       const uint8_t* (&taps)[kTaps]) const {
    if (column_offset < 0) [[unlikely]] {
      QCONV_UNROLL for (int tap = 0; tap < kTaps; ++tap) taps[tap] = padding_;
    } else {
      QCONV_UNROLL for (int tap = 0; tap < kTaps; ++tap) {
        taps[tap] = starts_[tap] + (column_offset & masks_[tap]);
      }
    }
  }

 private:
  const uint8_t* const padding_;
  const uint8_t* starts_[kTaps];
  int64_t masks_[kTaps];
};

// Microkernel::interleave.
template <typename Elements, int kVectors = Elements::Simd::kMaxVectors>
void Interleave(const InterleaveJob& shared_job) {
  if constexpr (kVectors > 1) {
    if (shared_job.channels <= (kVectors - 1) * Elements::Simd::kLanes) {
      return Interleave<Elements, kVectors - 1>(shared_job);
    }
  }
  using U32 = Elements::Simd::U32;
  constexpr int kTaps = Elements::kElementsPerWord;
  const InterleaveJob job = shared_job;  // The stores could alias the original.
  uint8_t* destination = job.destination;
  for (int64_t group = 0; group < job.groups; ++group) {
    const TapRows<kTaps> rows(job, group * kTaps);
    for (int64_t i = 0; i < job.columns; ++i) {
      const uint8_t* taps[kTaps];
      rows.At(job.column_offsets[i], taps);
      U32 words[kVectors];
      Elements::Interleave(taps, kTaps, job.channels, job.input_type, words);
      QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
        Store(words[v], destination);
        destination += sizeof(U32);
      }
    }
  }
}

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_CONV_STAGING_H_
