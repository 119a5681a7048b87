// The layers of kernels/layers/movement.h, for one image.

#ifndef QCONV_KERNELS_REFERENCE_MOVEMENT_H_
#define QCONV_KERNELS_REFERENCE_MOVEMENT_H_

#include <cstdint>
#include <span>

#include "kernels/layers/movement.h"
#include "kernels/layers/types.h"

namespace qconv::reference {

void RunLayer(const StridedCopy& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const Padding& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const Concatenation& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const Resize& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const BilinearResize& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const OpenCopy& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const Gather& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);

}  // namespace qconv::reference

#endif  // QCONV_KERNELS_REFERENCE_MOVEMENT_H_
