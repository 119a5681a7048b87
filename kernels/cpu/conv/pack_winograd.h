// Which layers take Winograd's form, and their weights in it. winograd.h has
// the method.

#ifndef QCONV_KERNELS_CPU_CONV_PACK_WINOGRAD_H_
#define QCONV_KERNELS_CPU_CONV_PACK_WINOGRAD_H_

#include <cstdint>
#include <vector>

#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

// More weights than this do not stay in the level 2 cache.
inline constexpr int64_t kCachedWinogradBytes = 640 << 10;

// Whether `kernel`, which may be unset, is exact for the layer, and the layer
// is wide enough to repay its transforms.
bool SuitsWinograd(const Int8Conv& layer, const Microkernel& kernel);

// G (w - zw) G', by output channel, term and input channel.
std::vector<int16_t> WinogradWeights(const Int8Conv& layer,
                                     const Microkernel& kernel);

// What `threads` take over `images` of a layer of 3x3 taps in the form of
// `conv`, which need not be filled. The unit is one product of vectors for each
// input channel and each vector of outputs.
double CostOf3x3(const PackedConv& conv, const Geometry& geometry,
                 int64_t images, int threads);

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_CONV_PACK_WINOGRAD_H_
