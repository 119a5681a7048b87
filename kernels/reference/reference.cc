#include "kernels/reference/reference.h"

#include <variant>

#include "absl/functional/overload.h"
#include "kernels/reference/binary_conv.h"
#include "kernels/reference/detection.h"
#include "kernels/reference/dynamic.h"
#include "kernels/reference/elementwise.h"
#include "kernels/reference/float_conv.h"
#include "kernels/reference/int8_conv.h"
#include "kernels/reference/movement.h"
#include "kernels/reference/quantize.h"
#include "kernels/reference/reductions.h"
#include "kernels/reference/relayout.h"

namespace qconv::reference {

void Run(const Layer& layer, const Geometry& geometry,
         std::span<const uint8_t* const> inputs, uint8_t* output,
         int64_t image_index) {
  std::visit(
      absl::Overload{
          [&](const Int8Conv& conv) {
            RunInt8Conv(conv, geometry, inputs[0], output, image_index);
          },
          [&](const WideSums& sums) {
            RunWideSums(sums, geometry.output.pixels(), inputs[0],
                        sums.bias.FullFor(image_index), output);
          },
          [&](const FloatConv& conv) {
            RunFloatConv(conv, geometry, inputs[0], output, image_index);
          },
          [&](const BinaryConv& conv) {
            RunBinaryConv(conv, geometry, inputs[0], output);
          },
          [&](const Binarize& binarize) {
            RunBinarize(binarize, geometry.input, inputs[0], output);
          },
          [&](const Quantize& quantize) {
            RunQuantize(quantize, geometry.input, inputs[0], output);
          },
          [&](const Dequantize& dequantize) {
            RunDequantize(dequantize, geometry.input, inputs[0], output);
          },
          [&](const Relayout& relayout) {
            RunRelayout(relayout, geometry.input, inputs[0], output);
          },
          [&](const auto& other) { RunLayer(other, geometry, inputs, output); },
      },
      layer);
}

}  // namespace qconv::reference
