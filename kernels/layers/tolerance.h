// Which layers may give other floats on another device.

#ifndef QCONV_KERNELS_LAYERS_TOLERANCE_H_
#define QCONV_KERNELS_LAYERS_TOLERANCE_H_

#include <variant>

#include "kernels/layers/any_layer.h"
#include "kernels/layers/types.h"

namespace qconv {

// Whether two correct kernels may differ: a float convolution's order of
// summation is free, and a few functions are defined only within 1e-6.
inline bool HasTolerance(const Layer& layer) {
  return std::visit(
      []<typename Kind>(const Kind& kind) {
        if constexpr (OneOf<Kind, FloatConv>) {
          return true;
        } else if constexpr (OneOf<Kind, Unary>) {
          return kind.activation == Activation::kSigmoid ||
                 kind.function == FloatFunction::kExp ||
                 kind.function == FloatFunction::kErf ||
                 kind.function == FloatFunction::kLog;
        } else if constexpr (requires { kind.activation; }) {
          return kind.activation == Activation::kSigmoid;
        } else if constexpr (requires { kind.requantization; }) {
          return kind.requantization.activation == Activation::kSigmoid;
        } else if constexpr (requires { kind.reducer; }) {
          return kind.reducer.activation == Activation::kSigmoid;
        } else {
          return false;
        }
      },
      layer);
}

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_TOLERANCE_H_
