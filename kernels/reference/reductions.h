// The layers of kernels/layers/reductions.h, for one image.

#ifndef QCONV_KERNELS_REFERENCE_REDUCTIONS_H_
#define QCONV_KERNELS_REFERENCE_REDUCTIONS_H_

#include <cstdint>
#include <span>

#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"

namespace qconv::reference {

void RunLayer(const Pooling& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const Mean& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const Softmax& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const ArgMax& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const MatMul& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const LayerNorm& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);

}  // namespace qconv::reference

#endif  // QCONV_KERNELS_REFERENCE_REDUCTIONS_H_
