// The vector code that prepares a matrix unit's source, in AVX-512 VNNI.

#ifndef QCONV_KERNELS_CPU_AMX_TAP_GROUP_COPY_H_
#define QCONV_KERNELS_CPU_AMX_TAP_GROUP_COPY_H_

#include <immintrin.h>

#include <cstdint>

#include "kernels/cpu/amx/matrix_job.h"
#include "kernels/cpu/conv/staging.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {

// MatrixKernels::copy.
template <typename Simd>
void CopyRuns(const CopyJob& shared_job) {
  const CopyJob job = shared_job;  // The stores could alias the original.
  const auto flip =
      As<__m512i>(Splat<typename Simd::U8>(SignFlip(job.input_type)));
  const int64_t whole = (job.bytes - 1) / kLineBytes * kLineBytes;
  const uint64_t mask = Simd::FirstMask(job.bytes - whole);
  const uint8_t* from = job.input;
  uint8_t* to = job.destination;
  // A masked access that spans two lines is slow even where the mask is clear.
  if (job.bytes <= kLineBytes / 2) {
    for (int64_t run = 0; run < job.count; ++run) {
      _mm256_mask_storeu_epi8(
          to + run * job.destination_step, mask,
          _mm256_maskz_loadu_epi8(mask, from + run * job.input_step) ^
              _mm512_castsi512_si256(flip));
    }
    return;
  }
  for (int64_t run = 0; run < job.count; ++run) {
    from = job.input + run * job.input_step;
    to = job.destination + run * job.destination_step;
    for (int64_t i = 0; i < whole; i += kLineBytes) {
      Store(Load<__m512i>(from + i) ^ flip, to + i);
    }
    _mm512_mask_storeu_epi8(to + whole, mask,
                            _mm512_maskz_loadu_epi8(mask, from + whole) ^ flip);
  }
}

// MatrixKernels::sum_pixels.
template <typename Simd>
void SumStrips(const MatrixJob& job, uint32_t* sums) {
  for (int first = 0; first < job.tile.pixels; first += kStripPixels) {
    __m512i totals[kStripPixels] = {};
    for (int64_t step = 0; step < job.steps; ++step) {
      const auto marks = Load<__m512i>(job.tap_marks + step * kLineBytes);
      const uint8_t* const lines =
          job.strips[first / kStripPixels] + job.step_offsets[step];
      QCONV_UNROLL for (int p = 0; p < kStripPixels; ++p) {
        totals[p] = _mm512_dpbusd_epi32(
            totals[p], Load<__m512i>(lines + p * job.pixel_step), marks);
      }
    }
    Store(Simd::SumEach(totals), sums + first);
  }
}

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_AMX_TAP_GROUP_COPY_H_
