#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/integers.h"
#include "kernels/layers/reductions.h"
#include "kernels/opencl/nvidia/lowerings.h"
#include "kernels/opencl/nvidia/source_builder.h"
#include "kernels/opencl/nvidia/sources.h"

namespace qconv::opencl::nvidia {
namespace {

constexpr int kThreads = 256;
constexpr int kItemChannels = 16;
// The kernel's loop over the taps is unrolled.
constexpr int kMaxSpan = 5;

class MaxPoolLowering : public LayerLowering {
 public:
  explicit MaxPoolLowering(const Pooling& layer) : layer_(layer) {}

  int64_t constant_bytes() const override { return 0; }
  std::vector<std::vector<uint8_t>> Constants() const override { return {}; }
  bool is_tuned_for_device() const override { return true; }
  std::string KernelName(int /*tile*/) const override {
    return "int8_max_pool";
  }

  ProgramSource Source(int /*tile*/) const override {
    SourceBuilder source;
    source.DefineWindow(layer_);
    source.Define("THREADS", kThreads);
    source.Define("SIGN_BIAS", SignBias(layer_.reducer.type));
    return source.Finish({kTermsSource, kPtxSource, kMaxPoolSource});
  }

  Launch LaunchFor(int /*tile*/, const Geometry& geometry,
                   int64_t batch) const override {
    const ImageShape& output = geometry.output;
    const int64_t pixel_items = CeilDiv(output.channels, kItemChannels);
    const int64_t items = batch * output.pixels() * pixel_items;
    Launch launch = LinearLaunch(items, kThreads);
    Append({items, geometry.input.height, geometry.input.width, output.channels,
            geometry.pad_top, geometry.pad_left, layer_.reducer.range.min,
            layer_.reducer.range.max},
           launch.scalars);
    for (const int64_t divisor : {pixel_items, output.width, output.height})
      AppendDivisor(divisor, launch.scalars);
    return launch;
  }

 private:
  const Pooling& layer_;
};

}  // namespace

std::unique_ptr<Lowering> LowerMaxPool(const Layer& layer,
                                       const DeviceTraits& /*device*/) {
  const auto* const pool = std::get_if<Pooling>(&layer);
  if (pool == nullptr || pool->reducer.method != Reducer::Method::kMax ||
      !Is8Bit(pool->reducer.type))
    return nullptr;
  for (const WindowAxis& axis : {pool->y, pool->x}) {
    // Wide padding would leave the self-check no small output.
    if (axis.span() > kMaxSpan ||
        axis.pad_before + axis.pad_after > 2 * kMaxSpan)
      return nullptr;
  }
  return std::make_unique<MaxPoolLowering>(*pool);
}

}  // namespace qconv::opencl::nvidia
