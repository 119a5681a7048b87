// The layers of kernels/layers/dynamic.h, for one image.

#ifndef QCONV_KERNELS_REFERENCE_DYNAMIC_H_
#define QCONV_KERNELS_REFERENCE_DYNAMIC_H_

#include <cstdint>
#include <span>

#include "kernels/layers/dynamic.h"
#include "kernels/layers/types.h"

namespace qconv::reference {

void RunLayer(const Extremes& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const ChooseScale& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const QuantizeByScale& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const ScaleSums& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);

}  // namespace qconv::reference

#endif  // QCONV_KERNELS_REFERENCE_DYNAMIC_H_
