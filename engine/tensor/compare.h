// Compares a tensor with what it should be.

#ifndef QCONV_ENGINE_TENSOR_COMPARE_H_
#define QCONV_ENGINE_TENSOR_COMPARE_H_

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "kernels/layers/types.h"

namespace qconv {

// What docs/arithmetic.md allows an inexact output of a float `type`.
constexpr double ToleranceOf(DataType type) {
  return type == DataType::kFloat16 ? 2e-3 : 1e-5;
}

// DATA_LOSS, with the place or the size of the difference, unless the bytes are
// equal. Floats may also differ by `tolerance`, which is relative, by norm, and
// applies to finite values. Any NaN matches any other, as processors disagree
// on their bits.
absl::Status CompareElements(DataType type, std::span<const uint8_t> expected,
                             std::span<const uint8_t> actual, double tolerance);

}  // namespace qconv

#endif  // QCONV_ENGINE_TENSOR_COMPARE_H_
