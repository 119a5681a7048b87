#include "engine/ops/sizes.h"

#include <algorithm>

#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/limits.h"
#include "engine/tensor/tensor.h"

namespace qconv {

bool IsOpen(const ImageShape& image) {
  return image.height == kAnySize || image.width == kAnySize;
}

int64_t ElementCount(const ImageShape& image) {
  return SaturatingProduct({image.height, image.width, image.channels});
}

int64_t SumOfSizes(int64_t a, int64_t b) {
  return a == kAnySize || b == kAnySize ? kAnySize : SaturatingSum(a, b);
}

Geometry SameSize(InputShapes inputs) {
  return {.input = inputs.front(), .output = inputs.front()};
}

absl::StatusOr<Geometry> Limited(const ImageShape& input,
                                 const ImageShape& output) {
  QCONV_RETURN_IF_ERROR(CheckLimit("the output's height or width",
                                   std::max(output.height, output.width),
                                   "image side", kMaxImageSide));
  return Geometry{.input = input, .output = output};
}

}  // namespace qconv
