// The shape that every kind of convolution has: its check, and the output size
// that follows from it.

#ifndef QCONV_ENGINE_OPS_WINDOW_H_
#define QCONV_ENGINE_OPS_WINDOW_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv {

struct WindowSpec {
  std::vector<int32_t> strides;
  std::vector<int32_t> dilations;
  std::vector<int32_t> pads;
  AutoPad auto_pad = AutoPad::kUnspecified;
};

// The axes of a `window` over the height and width of `kernel`. Errors name
// fields relative to the layer, such as ".window.pads".
absl::StatusOr<ConvShape> CheckWindow(const WindowSpec& window,
                                      const ImageShape& kernel);

// Checks the `weights`, `window` and `groups` of the layer under `field`
// against its input. Types are left to the caller.
absl::StatusOr<ConvShape> CheckConvShape(const TensorInfo& input,
                                         const TensorView& weights,
                                         const WindowSpec& window,
                                         int32_t groups,
                                         std::string_view field);

// An input side of kAnySize gives an output side of kAnySize.
absl::StatusOr<Geometry> ConvGeometry(const ConvShape& shape,
                                      const ImageShape& input);

// The work of a kernel that keeps groups apart, where one output costs
// `tap_cost` for each tap.
int64_t DenseWork(const ConvShape& shape, const Geometry& geometry,
                  int64_t tap_cost);

// The same as DenseWork, but groups of one channel share vectors.
int64_t ConvWork(const ConvShape& shape, const Geometry& geometry,
                 int64_t tap_cost);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_WINDOW_H_
