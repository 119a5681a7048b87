#include "kernels/cpu/movement/shuffle.h"

#include <cstdint>

#include "kernels/cpu/simd/simd.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/cpu/simd/vector_set.h"

namespace qconv::cpu {
namespace {

using Bytes = Vector<uint8_t, kShuffleBytes>;

QCONV_INLINE Bytes Pick(const uint8_t* source, const ShuffleWindow& window) {
  source += window.offset;
#ifdef __AVX2__
  return As<Bytes>(
      _mm_shuffle_epi8(Load<__m128i>(source), Load<__m128i>(window.places)));
#else
  Bytes bytes = {};
  for (int i = 0; i < kShuffleBytes; ++i) {
    if (window.places[i] != ShuffleWindow::kNothing)
      bytes[i] = source[window.places[i]];
  }
  return bytes;
#endif
}

// With a `kWindows` of 0, the job has the count.
template <int kWindows>
void ShuffleWith(ShuffleJob job) {
  const int count = kWindows > 0 ? kWindows : job.windows_each;
  for (; job.blocks > 0; --job.blocks) {
    const ShuffleWindow* window = job.windows;
    for (int64_t next = 0; next < job.block_bytes; next += kShuffleBytes) {
      Bytes bytes = {};
      for (int i = 0; i < count; ++i) bytes |= Pick(job.source, *window++);
      Store(bytes, job.output + Min(next, job.block_bytes - kShuffleBytes));
    }
    job.source += job.source_step;
    job.output += job.block_bytes;
  }
}

void Shuffle(ShuffleJob job) {
  if (job.windows_each == 2) return ShuffleWith<2>(job);
  if (job.windows_each == 3) return ShuffleWith<3>(job);
  ShuffleWith<0>(job);
}

}  // namespace

template <>
ShuffleKernels BuiltKernels<ShuffleKernels, kVectorSet>() {
  return {Shuffle};
}

}  // namespace qconv::cpu
