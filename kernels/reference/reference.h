// Every layer as plain nested loops: the definition that faster kernels match
// byte for byte, or for float convolution within a tolerance.
// docs/arithmetic.md says the same in words.

#ifndef QCONV_KERNELS_REFERENCE_REFERENCE_H_
#define QCONV_KERNELS_REFERENCE_REFERENCE_H_

#include <cstdint>
#include <span>

#include "kernels/layers/any_layer.h"
#include "kernels/layers/types.h"

namespace qconv::reference {

// Computes one image, the one at `image_index` in its request. No pointer needs
// alignment.
void Run(const Layer& layer, const Geometry& geometry,
         std::span<const uint8_t* const> inputs, uint8_t* output,
         int64_t image_index);

}  // namespace qconv::reference

#endif  // QCONV_KERNELS_REFERENCE_REFERENCE_H_
