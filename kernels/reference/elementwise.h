// The layers of kernels/layers/elementwise.h, for one image.

#ifndef QCONV_KERNELS_REFERENCE_ELEMENTWISE_H_
#define QCONV_KERNELS_REFERENCE_ELEMENTWISE_H_

#include <cstdint>
#include <span>

#include "kernels/layers/elementwise.h"
#include "kernels/layers/types.h"

namespace qconv::reference {

void RunLayer(const Elementwise& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const Lookup& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const Unary& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const Cast& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);

}  // namespace qconv::reference

#endif  // QCONV_KERNELS_REFERENCE_ELEMENTWISE_H_
