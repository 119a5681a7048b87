// AVX-512 VNNI kernels for layers with few products for each output. There the
// register tile would spend its time on addresses, shuffles and stores, so
// these are built around a line: the 64 output bytes of one store.

#ifndef QCONV_KERNELS_CPU_SHALLOW_SHALLOW_H_
#define QCONV_KERNELS_CPU_SHALLOW_SHALLOW_H_

#include "kernels/cpu/conv/microkernel.h"

namespace qconv::cpu {

// Microkernel::slide, for up to 7x7 bytes and 5x5 16-bit elements.
void SlideByteLines(const InterleaveJob& input, int stride, const TileJob& job);
void SlideShortLines(const InterleaveJob& input, int stride,
                     const TileJob& job);

// Microkernel::stream.
void StreamLines(const StreamJob& job);

// Microkernel::multiply of KernelSet::small_groups.
void MultiplySmallGroups(const TileJob& job);

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_SHALLOW_SHALLOW_H_
