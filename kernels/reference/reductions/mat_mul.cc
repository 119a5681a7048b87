#include <cmath>
#include <cstdint>
#include <span>

#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"
#include "kernels/reference/elements.h"
#include "kernels/reference/output_stage.h"
#include "kernels/reference/reductions.h"

namespace qconv::reference {

void RunLayer(const MatMul& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output) {
  const DataType type = layer.requantization.output_type;
  const auto load = [&](int operand, int64_t index) {
    return LoadNumber(layer.input_types[operand], inputs[operand], index);
  };
  for (int64_t to = 0; to < geometry.output.elements(); ++to) {
    const int64_t row = to / layer.columns;
    const int64_t first_b =
        row / layer.rows * layer.depth * layer.columns + to % layer.columns;
    float real = 0;
    int64_t whole = 0;
    for (int64_t k = 0; k < layer.depth; ++k) {
      const float a = load(0, row * layer.depth + k);
      const float b = load(1, first_b + k * layer.columns);
      if (Is8Bit(layer.input_types[0])) {
        whole += (std::lrint(a) - layer.zero_points[0]) *
                 (std::lrint(b) - layer.zero_points[1]);
      } else {
        real = std::fma(a, b, real);
      }
    }
    if (Is8Bit(layer.input_types[0])) {
      StoreOutput(layer.requantization, /*channel=*/0,
                  static_cast<int32_t>(whole), /*bias=*/0,
                  output + to * ElementBytes(type));
    } else {
      StoreResult(type, real, output, to);
    }
  }
}

}  // namespace qconv::reference
