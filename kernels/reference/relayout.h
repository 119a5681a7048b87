// Changes of layout.

#ifndef QCONV_KERNELS_REFERENCE_RELAYOUT_H_
#define QCONV_KERNELS_REFERENCE_RELAYOUT_H_

#include <cstdint>

#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::reference {

void RunRelayout(const Relayout& relayout, const ImageShape& image,
                 const uint8_t* input, uint8_t* output);

}  // namespace qconv::reference

#endif  // QCONV_KERNELS_REFERENCE_RELAYOUT_H_
