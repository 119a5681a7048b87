// The parts of requantization that several operators share.

#ifndef QCONV_ENGINE_OPS_REQUANTIZATION_H_
#define QCONV_ENGINE_OPS_REQUANTIZATION_H_

#include <cstdint>
#include <limits>
#include <string_view>

#include "absl/status/status.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv {

// The bounds of a FixedPoint.
inline constexpr int32_t kMaxMultiplier = std::numeric_limits<int32_t>::max();
inline constexpr int32_t kMinShift = -31;
inline constexpr int32_t kMaxShift = 30;

// ONNX Runtime's arithmetic is also the default.
inline bool IsOnnxRuntime(Arithmetic arithmetic) {
  return arithmetic == Arithmetic::kUnspecified ||
         arithmetic == Arithmetic::kOnnxRuntime;
}

// The factor multiplier * 2^(shift - 31).
struct FixedPoint {
  int32_t multiplier = 0;
  int32_t shift = 0;

  bool operator==(const FixedPoint&) const = default;
};

// `factor` is finite and not negative.
FixedPoint ToFixedPoint(double factor);

// Every rounding is monotonic, so RELU and RELU6 on an 8-bit output are clamps.
// Moves them into the range of `stage`. Errors name the fields of `layer`.
absl::Status FoldActivation(std::string_view layer, float output_scale,
                            Requantization& stage);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_REQUANTIZATION_H_
