// Chooses a kernel for a layer and packs the layer for it.

#ifndef QCONV_KERNELS_CPU_CONV_PACK_H_
#define QCONV_KERNELS_CPU_CONV_PACK_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/layers/conv.h"

namespace qconv::cpu {

// Is asked for the packed layer's bytes before they are allocated.
using SizeCheck = std::function<bool(int64_t)>;

// They return nothing unless it `fits`.
std::optional<PackedConv> Pack(const Int8Conv& layer, const KernelSet& kernels,
                               const SizeCheck& fits);
std::optional<PackedConv> Pack(const FloatConv& layer, const KernelSet& kernels,
                               const SizeCheck& fits);
std::optional<PackedConv> Pack(const BinaryConv& layer,
                               const KernelSet& kernels, const SizeCheck& fits);

// For a layer that SuitsWinograd.
PackedConv PackWinograd(const Int8Conv& layer, const Microkernel& kernel);

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_CONV_PACK_H_
