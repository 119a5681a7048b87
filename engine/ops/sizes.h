// What the geometry and the work of several layers have in common.

#ifndef QCONV_ENGINE_OPS_SIZES_H_
#define QCONV_ENGINE_OPS_SIZES_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "kernels/layers/types.h"

namespace qconv {

// The sizes of a layer's inputs. A side may be open, that is kAnySize.
using InputShapes = std::span<const ImageShape>;

// A kernel pays for whole vectors of this many channels.
inline constexpr int64_t kVectorChannels = 16;

inline constexpr std::pair<int64_t ImageShape::*, std::string_view>
    kImageAxes[] = {
        {&ImageShape::height, "height"},
        {&ImageShape::width, "width"},
        {&ImageShape::channels, "channel count"},
};

bool IsOpen(const ImageShape& image);

// No size may be open. The result may be kSaturated.
int64_t ElementCount(const ImageShape& image);

// The sum is open if either size is.
int64_t SumOfSizes(int64_t a, int64_t b);

// The geometry of a layer that maps each element of its first input to one.
Geometry SameSize(InputShapes inputs);

// The geometry of a layer whose output may grow past the limits with the size
// that a request chooses.
absl::StatusOr<Geometry> Limited(const ImageShape& input,
                                 const ImageShape& output);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_SIZES_H_
