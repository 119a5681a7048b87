// Integer kernels for AVX-512 VNNI. The products are in assembly because GCC
// copies each sum to another register and back around the intrinsics.

#include <immintrin.h>

#include <cstdint>

#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/staging.h"
#include "kernels/cpu/isa/make_kernels.h"
#include "kernels/cpu/shallow/shallow.h"
#include "kernels/cpu/simd/simd_avx512.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

struct ByteProduct : ProductOf<Avx512Simd, SumKind::kInteger, 4> {
  using U8 = Simd::U8;
  static constexpr auto kSlide = SlideByteLines;
  static constexpr int kSlideSide = 7;
  static constexpr auto kStream = StreamLines;

  QCONV_INLINE static U32 Accumulate(U32 sum, U32 source, U32 weights) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(source), "vm"(weights));
    return sum;
  }

  QCONV_INLINE static U8 LoadBytes(const uint8_t* source, int64_t count) {
    return As<U8>(_mm512_maskz_loadu_epi8(Simd::FirstMask(count), source));
  }

  static void ConvertRun(const uint8_t* input, DataType input_type,
                         int64_t count, uint8_t* destination) {
    const uint8_t flip = SignFlip(input_type);
    int64_t i = 0;
    for (; i + Simd::kBytes < count; i += Simd::kBytes) {
      Store(Load<U8>(input + i) ^ flip, destination + i);
    }
    _mm512_mask_storeu_epi8(
        destination + i, Simd::FirstMask(count - i),
        As<__m512i>(LoadBytes(input + i, count - i) ^ flip));
  }

  static void SumPixels(const TileJob& job, int64_t run_bytes, uint32_t* sums) {
    for (int first = 0; first < job.pixels; first += Simd::kLanes) {
      const int64_t* const offsets = job.source_offsets + first;
      const int count = Min(job.pixels - first, Simd::kLanes);
      __m512i totals[Simd::kLanes] = {};
      for (int row = 0; row < job.rows; ++row) {
        for (int column = 0; column < job.columns; ++column) {
          const uint8_t* const run = job.source + row * job.source_row_step +
                                     column * job.source_column_step;
          for (int64_t i = 0; i < run_bytes; i += Simd::kBytes) {
            const int64_t bytes = Min<int64_t>(run_bytes - i, Simd::kBytes);
            QCONV_UNROLL for (int p = 0; p < Simd::kLanes; ++p) {
              totals[p] = As<__m512i>(
                  Accumulate(As<U32>(totals[p]),
                             As<U32>(LoadBytes(
                                 run + i + offsets[Min(p, count - 1)], bytes)),
                             Splat<U32>(0x01010101U)));
            }
          }
        }
      }
      _mm512_mask_storeu_epi32(sums + first, Simd::FirstMask(count),
                               Simd::SumEach(totals));
    }
  }

  template <int kVectors>
  QCONV_INLINE static void Interleave(const uint8_t* const* rows, int count,
                                      int channels, DataType input_type,
                                      U32 (&words)[kVectors]) {
    // A missing fourth tap meets a zero weight, so any row can stand in.
    __m512i taps[4];
    QCONV_UNROLL for (int tap = 0; tap < 4; ++tap) {
      taps[tap] = Simd::TransposeWords(
          As<__m512i>(LoadBytes(rows[Min(tap, count - 1)], channels) ^
                      SignFlip(input_type)));
    }
    const __m512i upper[] = {_mm512_unpacklo_epi8(taps[0], taps[1]),
                             _mm512_unpackhi_epi8(taps[0], taps[1])};
    const __m512i lower[] = {_mm512_unpacklo_epi8(taps[2], taps[3]),
                             _mm512_unpackhi_epi8(taps[2], taps[3])};
    QCONV_UNROLL for (int v = 0; v < kVectors; ++v) {
      words[v] = As<U32>(
          v % 2 == 0 ? _mm512_unpacklo_epi16(upper[v / 2], lower[v / 2])
                     : _mm512_unpackhi_epi16(upper[v / 2], lower[v / 2]));
    }
  }
};

struct ShortProduct : ShortElements<Avx512Simd> {
  static constexpr auto kSlide = SlideShortLines;
  static constexpr int kSlideSide = 5;

  QCONV_INLINE static U32 Accumulate(U32 sum, U32 source, U32 weights) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(source), "vm"(weights));
    return sum;
  }
};

}  // namespace

constinit const KernelPair kAvx512VnniByteKernels = MakeKernelPair<ByteProduct>(
    "int8_6x64c4_avx512vnni", "int8_depthwise_6x64c4_avx512vnni");

constinit const Microkernel kAvx512VnniGroupKernel = {
    .name = "int8_groups_4x64c4_avx512vnni",
    .elements_per_word = 4,
    .lanes = Avx512Simd::kLanes,
    .max_vectors = 4,
    .within_groups = true,
    .floors = true,
    .multiply = MultiplySmallGroups,
    .convert = ByteProduct::ConvertRun};

constinit const Microkernel kAvx512VnniWinogradKernel =
    MakeWinogradKernel<ShortProduct, 4>("int16_winograd4_6x64c2_avx512vnni");

constinit const KernelPair kAvx512VnniShortKernels =
    MakeKernelPair<ShortProduct>("int16_6x64c2_avx512vnni",
                                 "int16_depthwise_6x64c2_avx512vnni");

}  // namespace qconv::cpu
