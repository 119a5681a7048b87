#include "kernels/cpu/amx/emulated_amx.h"

#include <immintrin.h>

#include <cstdint>
#include <cstring>

#include "kernels/cpu/amx/matrix_job.h"
#include "kernels/cpu/amx/matrix_product.h"
#include "kernels/cpu/simd/vector.h"

namespace qconv::cpu {
namespace {

class EmulatedUnit {
 public:
  template <int kTile>
  void Zero() {
    std::memset(tiles_[kTile], 0, sizeof(tiles_[kTile]));
  }

  template <int kTile>
  [[gnu::noinline]] void Load(const void* lines, int64_t step) {
    for (int row = 0; row < kRows; ++row) {
      std::memcpy(&tiles_[kTile][row],
                  static_cast<const uint8_t*>(lines) + row * step, kLineBytes);
    }
  }

  template <int kTile>
  [[gnu::noinline]] void Store(void* lines, int64_t step) {
    for (int row = 0; row < kRows; ++row) {
      std::memcpy(static_cast<uint8_t*>(lines) + row * step,
                  &tiles_[kTile][row], kLineBytes);
    }
  }

  template <int kSums, int kStrip, int kWeights>
  [[gnu::noinline]] void Multiply() {
    for (int row = 0; row < kRows; ++row) {
      auto sums = As<__m512i>(tiles_[kSums][row]);
      for (int word = 0; word < kRows; ++word) {
        sums = _mm512_dpbusd_epi32(sums,
                                   _mm512_set1_epi32(tiles_[kStrip][row][word]),
                                   As<__m512i>(tiles_[kWeights][word]));
      }
      tiles_[kSums][row] = As<Line>(sums);
    }
  }

 private:
  using Line = Vector<int32_t, 16>;
  static constexpr int kRows = 16;

  Line tiles_[8][kRows] = {};
};

}  // namespace

constinit const Microkernel kEmulatedAmxKernel =
    MakeMatrixKernel<EmulatedUnit>("int8_32x32c64_emulated");

}  // namespace qconv::cpu
