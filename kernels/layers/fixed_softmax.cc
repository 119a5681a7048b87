#include "kernels/layers/fixed_softmax.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <limits>

// Numbers fit 32 bits, and have 31 fractional ones unless a comment says
// otherwise. Every rounding is where gemmlowp has it.

namespace qconv {
namespace {

constexpr int64_t kAlmostOne = std::numeric_limits<int32_t>::max();

int64_t Fixed(double value, int fractional_bits = 31) {
  return std::llround(std::ldexp(value, fractional_bits));
}

int64_t Product(int64_t a, int64_t b) { return (a * b + (1 << 30)) >> 31; }

// With ties away from zero.
int64_t ShiftRight(int64_t value, int bits) {
  const int64_t magnitude =
      (std::abs(value) + (int64_t{1} << bits >> 1)) >> bits;
  return value < 0 ? -magnitude : magnitude;
}

// e^x for -1/4 <= x < 0: the series around -1/8, to the fourth power.
int64_t ExpOfQuarter(int64_t x) {
  const int64_t d = x + Fixed(0.125);
  const int64_t square = Product(d, d);
  const int64_t third_and_fourth =
      Product(ShiftRight(Product(square, square), 2) + Product(square, d),
              Fixed(1.0 / 3));
  const int64_t centre = Fixed(std::exp(-0.125));
  return centre + Product(centre, d + ShiftRight(third_and_fourth + square, 1));
}

// For a `logit` that is not positive. Its whole quarters are one factor a bit.
int64_t Exp(int64_t logit) {
  if (logit == 0) return kAlmostOne;
  constexpr int kQuarterBit = kLogitBits - 2;
  const int64_t rest = (logit & ((1 << kQuarterBit) - 1)) - (1 << kQuarterBit);
  int64_t result = ExpOfQuarter(rest << (31 - kLogitBits));
  for (int bit = kQuarterBit; bit < 31; ++bit) {
    if (((rest - logit) >> bit & 1) == 0) continue;
    result =
        Product(result, Fixed(std::exp(-std::ldexp(1.0, bit - kLogitBits))));
  }
  return result;
}

}  // namespace

std::vector<int32_t> FixedExponentials(int32_t multiplier, int shift) {
  std::vector<int32_t> table(256);
  for (int64_t distance = 0; distance < 256; ++distance) {
    const int64_t raised = distance << std::max(shift, 0);
    // Farther elements count as zero.
    if (raised > int64_t{31} << kLogitBits) break;
    table[distance] = static_cast<int32_t>(
        Exp(ShiftRight(Product(-raised, multiplier), std::max(-shift, 0))));
  }
  return table;
}

FixedReciprocal FixedReciprocal::Of(int64_t sum) {
  // From a sum of 512 on, every quotient rounds to 0.
  const auto bounded = static_cast<uint32_t>(std::min<int64_t>(sum, 1 << 28));
  const int zeros = std::countl_zero(bounded);
  // Newton's iteration for 1 / half, with 1/2 <= half < 1. The estimate has 29
  // fractional bits.
  const int64_t half = bounded << zeros >> 1;
  int64_t estimate =
      Fixed(48.0 / 17, 29) + Product(half, Fixed(-32.0 / 17, 29));
  for (int i = 0; i < 3; ++i) {
    estimate += 4 * Product(estimate, (1 << 29) - Product(half, estimate));
  }
  return {
      .multiplier = static_cast<int32_t>(std::min(2 * estimate, kAlmostOne)),
      .right_shift = 35 - zeros};
}

}  // namespace qconv
