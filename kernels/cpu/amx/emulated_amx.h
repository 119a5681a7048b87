// The AMX kernel with its tile instructions done in AVX-512 VNNI, so that tests
// cover it and its driver on processors without AMX.

#ifndef QCONV_KERNELS_CPU_AMX_EMULATED_AMX_H_
#define QCONV_KERNELS_CPU_AMX_EMULATED_AMX_H_

#include "kernels/cpu/conv/microkernel.h"

namespace qconv::cpu {

extern const Microkernel kEmulatedAmxKernel;

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_AMX_EMULATED_AMX_H_
