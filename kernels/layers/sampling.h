// Which input pixels a resizing reads, in the form that the kernels of both
// devices take. The reference works them out by itself, so that it checks this.

#ifndef QCONV_KERNELS_LAYERS_SAMPLING_H_
#define QCONV_KERNELS_LAYERS_SAMPLING_H_

#include <array>
#include <cstdint>

#include "kernels/layers/movement.h"
#include "kernels/layers/types.h"

namespace qconv {

// Where the outputs along one axis lie on the input.
struct Positions {
  float Of(int64_t output) const {
    return (static_cast<float>(output) + offset) * multiplier / divisor - shift;
  }

  int64_t inputs = 1;
  float offset = 0;
  float multiplier = 1;
  float divisor = 1;
  float shift = 0;
};

// Which input each output takes along one axis of a Resize.
struct Sampling {
  int64_t InputOf(int64_t output) const;

  Positions positions;
  // If it is not 0, the position's step in 16.16 fixed point.
  int64_t fixed_step = 0;
  // A position whose fraction is above this rounds up.
  float threshold = 1;
};

// Along the height and the width.
std::array<Sampling, 2> SamplingsOf(const Resize& layer,
                                    const Geometry& geometry);

// The weights of BilinearResize::Method::kFixedPoint have so many fractional
// bits. Those of the runtimes that have only 10 are doubled.
inline constexpr int kBlendBits = 11;

// The two inputs that an output blends along one axis.
struct Neighbours {
  int32_t low;
  int32_t high;
  // In fixed point they are whole numbers.
  float low_weight;
  float high_weight;
};

// Which inputs each output blends along one axis of a BilinearResize.
struct Blending {
  // Whose weights they are.
  enum class Rule {
    kOnnx,
    kOnnxFixed,
    kTflite,
    kTfliteFixed,
    kXnnpack,
    kXnnpackFixed,
  };

  static Rule RuleOf(const BilinearResize& layer);

  Neighbours NeighboursOf(int64_t output) const;

  Rule rule = Rule::kOnnx;
  Positions positions;
  // For kTfliteFixed, the position's step with 10 fractional bits.
  int64_t fixed_step = 0;
};

// Along the height and the width.
std::array<Blending, 2> BlendingsOf(const BilinearResize& layer,
                                    const Geometry& geometry);

// What is added to a fixed-point blend, by its sign, before its fractional bits
// are shifted out.
struct BlendRounding {
  int32_t positive;
  int32_t negative;
};
BlendRounding RoundingOf(const BilinearResize& layer);

}  // namespace qconv

#endif  // QCONV_KERNELS_LAYERS_SAMPLING_H_
