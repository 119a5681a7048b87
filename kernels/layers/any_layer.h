// Every kind of layer.

#ifndef QCONV_KERNELS_LAYERS_ANY_LAYER_H_
#define QCONV_KERNELS_LAYERS_ANY_LAYER_H_

#include <concepts>
#include <cstdint>
#include <type_traits>
#include <variant>

#include "kernels/layers/conv.h"
#include "kernels/layers/detection.h"
#include "kernels/layers/dynamic.h"
#include "kernels/layers/elementwise.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/reductions.h"

namespace qconv {

using Layer =
    std::variant<Int8Conv, WideSums, FloatConv, BinaryConv, Binarize, Quantize,
                 Dequantize, Relayout, Elementwise, Lookup, Unary, Pooling,
                 Mean, Softmax, StridedCopy, Padding, Concatenation, Resize,
                 BilinearResize, ArgMax, Cast, OpenCopy, Gather, MatMul,
                 LayerNorm, Extremes, ChooseScale, QuantizeByScale, ScaleSums,
                 DecodeBoxes, Suppression>;

template <typename Kind, typename... Kinds>
concept OneOf = (std::same_as<Kind, Kinds> || ...);

// The layers that have a ConvShape and weights.
template <typename Kind>
concept Convolution = OneOf<Kind, Int8Conv, FloatConv, BinaryConv>;

// The layers that have a Bias.
template <typename Kind>
concept Biased = OneOf<Kind, Int8Conv, FloatConv, WideSums>;

// Null unless `layer` is a convolution. `AnyLayer` is Layer, const or not.
template <typename AnyLayer>
auto* ConvShapeOf(AnyLayer& layer) {
  using Shape =
      std::conditional_t<std::is_const_v<AnyLayer>, const ConvShape, ConvShape>;
  return std::visit(
      [](auto& kind) -> Shape* {
        if constexpr (Convolution<std::remove_cvref_t<decltype(kind)>>) {
          return &kind.shape;
        }
        return nullptr;
      },
      layer);
}

// The images of a bias that has a value for each output element.
struct FullBiasSize {
  // 0 if the layer has no such bias.
  int64_t count = 0;
  ImageShape shape = {};
};

inline FullBiasSize FullBiasOf(const Layer& layer) {
  return std::visit(
      []<typename Kind>(const Kind& kind) -> FullBiasSize {
        if constexpr (Biased<Kind>) {
          return {kind.bias.full_images, kind.bias.full_shape};
        }
        return {};
      },
      layer);
}

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_ANY_LAYER_H_
