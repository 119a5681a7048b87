// Moves blocks of bytes, at any alignment, touching none outside them. Sizes
// and steps are in bytes, and a source never overlaps its destination.

#ifndef QCONV_KERNELS_CPU_MOVEMENT_BLOCKS_H_
#define QCONV_KERNELS_CPU_MOVEMENT_BLOCKS_H_

#include <cstdint>
#include <span>

#include "kernels/layers/movement.h"

namespace qconv::cpu {

// Copies `count` runs of `bytes`. A step may be negative.
void CopyRuns(int64_t count, int64_t bytes, const uint8_t* source,
              int64_t source_step, uint8_t* destination,
              int64_t destination_step);

// Writes runs number `indices` of the source one after another.
void GatherRuns(std::span<const int32_t> indices, int64_t bytes,
                const uint8_t* source, uint8_t* destination);

// Writes the layer's value over `bytes`.
void Fill(const Padding& layer, int64_t bytes, uint8_t* destination);

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_MOVEMENT_BLOCKS_H_
