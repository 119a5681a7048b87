// The fixed-point softmax of LiteRT's reference kernels and TFLite Micro.

#ifndef QCONV_KERNELS_LAYERS_FIXED_SOFTMAX_H_
#define QCONV_KERNELS_LAYERS_FIXED_SOFTMAX_H_

#include <cstdint>
#include <vector>

namespace qconv {

// The fractional bits of a logit.
inline constexpr int kLogitBits = 26;

// Softmax::fixed_exponentials, where one step of the input is
// multiplier * 2^(shift - 31) in the last place of a logit.
std::vector<int32_t> FixedExponentials(int32_t multiplier, int shift);

// What an exponential adds to the sum, which has 19 fractional bits.
[[gnu::always_inline]] inline int32_t FixedTerm(int32_t exponential) {
  return ((exponential >> 11) + 1) >> 1;
}

// Divides by a sum of terms, and gives 256ths.
struct FixedReciprocal {
  // `sum` is at least 1.
  static FixedReciprocal Of(int64_t sum);

  [[gnu::always_inline]] int32_t Times(int32_t exponential) const {
    const int64_t high = (int64_t{exponential} * multiplier + (1 << 30)) >> 31;
    return static_cast<int32_t>(((high >> (right_shift - 1)) + 1) >> 1);
  }

  int32_t multiplier = 0;
  int right_shift = 0;
};

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_FIXED_SOFTMAX_H_
