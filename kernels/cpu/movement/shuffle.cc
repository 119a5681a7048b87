#include "kernels/cpu/movement/shuffle.h"

#include <cstdint>
#include <cstring>

#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/cpu/simd/vector_set.h"

namespace qconv::cpu {
namespace {

// Each of the next classes has a size of windows, and adds to `bytes` what one
// of them gives.

struct NarrowWindows {
  static constexpr int kBytes = kLeastShuffleBytes;
  using Bytes = Vector<uint8_t, kBytes>;

  QCONV_INLINE static Bytes Pick(Bytes bytes, const uint8_t* window,
                                 const uint8_t* places) {
#ifdef __AVX2__
    return bytes | As<Bytes>(_mm_shuffle_epi8(Load<__m128i>(window),
                                              Load<__m128i>(places)));
#else
    for (int i = 0; i < kBytes; ++i) {
      if (places[i] != ShuffleJob::kNothing) bytes[i] = window[places[i]];
    }
    return bytes;
#endif
  }
};

#ifdef __AVX512F__
struct WideWindows {
  static constexpr int kBytes = 64;
  using Bytes = Vector<uint8_t, kBytes>;

  // In assembly, as the compiler is not told of VBMI: some processors lack it.
  QCONV_INLINE static Bytes Pick(Bytes bytes, const uint8_t* window,
                                 const uint8_t* places) {
    const auto indices = Load<Bytes>(places);
    Bytes picked;
    asm("vpermb %2, %1, %0"
        : "=v"(picked)
        : "v"(indices), "vm"(Load<Bytes>(window)));
    return indices < ShuffleJob::kNothing ? picked : bytes;
  }
};
#endif

// With a `kWindows` of 0, the job has the count.
template <typename Size, int kWindows>
void ShuffleWith(ShuffleJob job) {
  const int count = kWindows > 0 ? kWindows : job.windows_each;
  for (; job.blocks > 0; --job.blocks) {
    const int32_t* offset = job.offsets;
    const uint8_t* places = job.places;
    for (int64_t next = 0; next < job.block_bytes; next += Size::kBytes) {
      typename Size::Bytes bytes = {};
      for (int i = 0; i < count; ++i, places += Size::kBytes)
        bytes = Size::Pick(bytes, job.source + *offset++, places);
      Store(bytes, job.output + Min(next, job.block_bytes - Size::kBytes));
    }
    job.source += job.source_step;
    job.output += job.block_bytes;
  }
}

template <typename Size>
void Shuffle(ShuffleJob job) {
  if (job.windows_each == 2) return ShuffleWith<Size, 2>(job);
  if (job.windows_each == 3) return ShuffleWith<Size, 3>(job);
  ShuffleWith<Size, 0>(job);
}

// With both constants known, the compiler makes shuffles of this.
template <int64_t kPlanes, int64_t kBytes>
void InterleaveFixed(int64_t count, const uint8_t* __restrict source,
                     int64_t plane_step, uint8_t* __restrict destination) {
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t plane = 0; plane < kPlanes; ++plane) {
      std::memcpy(destination + (i * kPlanes + plane) * kBytes,
                  source + plane * plane_step + i * kBytes, kBytes);
    }
  }
}

template <int kPlanes>
constexpr decltype(&InterleaveFixed<2, 1>) kInterleavers[] = {
    InterleaveFixed<kPlanes, 1>, InterleaveFixed<kPlanes, 2>,
    InterleaveFixed<kPlanes, 4>, InterleaveFixed<kPlanes, 8>};

void Interleave(int64_t planes, int64_t count, int element_bytes,
                const uint8_t* source, int64_t plane_step,
                uint8_t* destination) {
  constexpr decltype(&kInterleavers<1>[0]) kByPlanes[] = {
      kInterleavers<1>, kInterleavers<2>, kInterleavers<3>,
      kInterleavers<kMaxInterleavedPlanes>};
  kByPlanes[planes - 1][__builtin_ctz(element_bytes)](count, source, plane_step,
                                                      destination);
}

}  // namespace

template <>
ShuffleKernels BuiltKernels<ShuffleKernels, kVectorSet>() {
#ifdef __AVX512F__
  if (__builtin_cpu_supports("avx512vbmi"))
    return {WideWindows::kBytes, Shuffle<WideWindows>, Shuffle<NarrowWindows>,
            Interleave};
#endif
  return {NarrowWindows::kBytes, Shuffle<NarrowWindows>, Shuffle<NarrowWindows>,
          Interleave};
}

}  // namespace qconv::cpu
