// The layers of kernels/layers/detection.h, for one image.

#ifndef QCONV_KERNELS_REFERENCE_DETECTION_H_
#define QCONV_KERNELS_REFERENCE_DETECTION_H_

#include <cstdint>
#include <span>

#include "kernels/layers/detection.h"
#include "kernels/layers/types.h"

namespace qconv::reference {

void RunLayer(const DecodeBoxes& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);
void RunLayer(const Suppression& layer, const Geometry& geometry,
              std::span<const uint8_t* const> inputs, uint8_t* output);

}  // namespace qconv::reference

#endif  // QCONV_KERNELS_REFERENCE_DETECTION_H_
