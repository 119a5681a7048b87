// AVX-512 VNNI kernels for layers with few products for each output. There the
// register tile would spend its time on addresses, shuffles and stores, so
// these are built around a line: the 64 output bytes of one store.

#ifndef QCONV_KERNELS_CPU_SHALLOW_SHALLOW_H_
#define QCONV_KERNELS_CPU_SHALLOW_SHALLOW_H_

#include "kernels/cpu/conv/microkernel.h"

namespace qconv::cpu {

// Microkernel::slide.
void SlideLines(const InterleaveJob& input, int stride, const TileJob& job);

// Microkernel::stream.
void StreamLines(const StreamJob& job);

// Microkernel::multiply of KernelSet::small_groups.
void MultiplySmallGroups(const TileJob& job);

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_SHALLOW_SHALLOW_H_
