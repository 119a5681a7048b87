// Words of four bytes, for instruction sets that cannot mask a load.

#ifndef QCONV_KERNELS_CPU_CONV_BYTE_ELEMENTS_H_
#define QCONV_KERNELS_CPU_CONV_BYTE_ELEMENTS_H_

#include <cstdint>

#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/product_tile.h"
#include "kernels/cpu/conv/staging.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

// Source bytes are of type `Byte`. `Dot` has Accumulate (product_tile.h).
template <typename Simd, typename Byte, typename Dot>
struct ByteElements : ProductOf<Simd, SumKind::kInteger, 4>, Dot {
  using U32 = Simd::U32;
  static constexpr bool kSignedSource = static_cast<Byte>(-1) < 0;

  // XOR with this makes an input element a source byte.
  QCONV_INLINE static uint8_t Flip(DataType input_type) {
    return SignFlip(input_type) ^ (kSignedSource ? 0x80 : 0);
  }

  static void ConvertRun(const uint8_t* __restrict input, DataType input_type,
                         int64_t count, uint8_t* __restrict destination) {
    const uint8_t flip = Flip(input_type);
    for (int64_t i = 0; i < count; ++i) destination[i] = input[i] ^ flip;
  }

  static void SumPixels(const TileJob& job, int64_t run_bytes, uint32_t* sums) {
    const auto ones = Splat<U32>(0x01010101U);
    for (int p = 0; p < job.pixels; ++p) {
      U32 totals{};
      uint32_t total = 0;
      for (int run = 0; run < job.rows * job.columns; ++run) {
        const uint8_t* const bytes = job.source + job.source_offsets[p] +
                                     run / job.columns * job.source_row_step +
                                     run % job.columns * job.source_column_step;
        int64_t i = 0;
        for (; i + Simd::kBytes <= run_bytes; i += Simd::kBytes) {
          totals = Dot::Accumulate(totals, Load<U32>(bytes + i), ones);
        }
        for (; i < run_bytes; ++i) total += static_cast<Byte>(bytes[i]);
      }
      for (int lane = 0; lane < Simd::kLanes; ++lane) total += totals[lane];
      sums[p] = total;
    }
  }
};

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_CONV_BYTE_ELEMENTS_H_
