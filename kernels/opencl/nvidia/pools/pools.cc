// The 8-bit pools of small windows.

#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/integers.h"
#include "kernels/layers/moderate_floats.h"
#include "kernels/layers/reduction_terms.h"
#include "kernels/layers/reductions.h"
#include "kernels/opencl/nvidia/int8_output.h"
#include "kernels/opencl/nvidia/joined_layers.h"
#include "kernels/opencl/nvidia/lowerings.h"
#include "kernels/opencl/nvidia/source_builder.h"
#include "kernels/opencl/nvidia/sources.h"

namespace qconv::opencl::nvidia {
namespace {

using Method = Reducer::Method;

constexpr int kThreads = 256;
constexpr int kItemChannels = 16;
// The kernel's loop over the taps is unrolled.
constexpr int kMaxSpan = 5;

class PoolLowering : public LayerLowering {
 public:
  explicit PoolLowering(const Pooling& layer) : layer_(layer) {}

  int64_t constant_bytes() const override { return 0; }
  std::vector<std::vector<uint8_t>> Constants() const override { return {}; }
  bool is_tuned_for_device() const override { return true; }
  std::string KernelName(int /*tile*/) const override {
    return is_max() ? "int8_max_pool" : "int8_average_pool";
  }

  ProgramSource Source(int /*tile*/) const override {
    SourceBuilder source;
    source.DefineWindow(layer_);
    source.Define("THREADS", kThreads);
    source.Define("SIGN_BIAS", SignBias(layer_.reducer.type));
    if (is_max()) {
      return source.Finish({kTermsSource, kPtxSource, kPoolWindowSource,
                            kMaxPoolSource, kPoolSource});
    }
    source.Define("QUOTIENT", layer_.reducer.method == Method::kQuotient);
    source.Define("TABLE_PITCH", 0);
    DefineFlags("OUTPUT_FLAGS", terms(), source);
    DefineFormulas(source);
    return source.Finish({kTermsSource, kPtxSource, kRequantizeSource,
                          kJoinedLayersSource, kPoolWindowSource,
                          kAveragePoolSource, kPoolSource});
  }

  Launch LaunchFor(int /*tile*/, const Geometry& geometry,
                   int64_t batch) const override {
    const ImageShape& output = geometry.output;
    const int64_t pixel_items = CeilDiv(output.channels, kItemChannels);
    const int64_t items = batch * output.pixels() * pixel_items;
    Launch launch = LinearLaunch(items, kThreads);
    Append({items, geometry.input.height, geometry.input.width, output.channels,
            geometry.pad_top, geometry.pad_left},
           launch.scalars);
    for (const int64_t divisor : {pixel_items, output.width, output.height})
      AppendDivisor(divisor, launch.scalars);
    if (is_max()) {
      Append({terms().low, terms().high}, launch.scalars);
    } else {
      AppendAverage(geometry, launch.scalars);
    }
    return launch;
  }

 private:
  bool is_max() const { return layer_.reducer.method == Method::kMax; }

  OutputTerms terms() const {
    return TermsOf(layer_.reducer.type, layer_.reducer.range,
                   /*fixed_point=*/false);
  }

  // The REDUCER_FIELDS of average_pool.cl.
  void AppendAverage(const Geometry& geometry,
                     std::vector<int32_t>& scalars) const {
    const Reducer reducer = ReducerAt(layer_, geometry);
    AppendRange(terms(), scalars);
    scalars.push_back(reducer.input_zero_point);
    for (const float value :
         {reducer.sums_integers() ? 1 : reducer.input_scale,
          reducer.output_scale, 1 / reducer.output_scale,
          reducer.method == Method::kFloatScale
              ? DivisorOf(reducer, geometry.input.pixels()).scale
              : 0})
      scalars.push_back(std::bit_cast<int32_t>(value));
    for (const auto [first, end] :
         {CountedSpanOf(layer_, layer_.y, geometry.input.height),
          CountedSpanOf(layer_, layer_.x, geometry.input.width)}) {
      Append({first, end}, scalars);
    }
  }

  const Pooling& layer_;
};

// Null unless `layer` is an 8-bit pool of a small window.
const Pooling* SmallPool(const Layer& layer) {
  const auto* const pool = std::get_if<Pooling>(&layer);
  if (pool == nullptr || !Is8Bit(pool->reducer.type)) return nullptr;
  for (const WindowAxis& axis : {pool->y, pool->x}) {
    // Wide padding would leave the self-check no small output.
    if (axis.span() > kMaxSpan ||
        axis.pad_before + axis.pad_after > 2 * kMaxSpan)
      return nullptr;
  }
  return pool;
}

bool TakesAverage(const Reducer& reducer) {
  return reducer.method == Method::kQuotient ||
         (reducer.method == Method::kDequantizedAffine &&
          IsModerateScale(reducer.input_scale) &&
          IsModerateScale(reducer.output_scale));
}

}  // namespace

std::unique_ptr<Lowering> LowerMaxPool(const Layer& layer,
                                       const DeviceTraits& /*device*/) {
  const Pooling* const pool = SmallPool(layer);
  if (pool == nullptr || pool->reducer.method != Method::kMax) return nullptr;
  return std::make_unique<PoolLowering>(*pool);
}

std::unique_ptr<Lowering> LowerAveragePool(const Layer& layer,
                                           const DeviceTraits& /*device*/) {
  const Pooling* const pool = SmallPool(layer);
  if (pool == nullptr || !TakesAverage(pool->reducer)) return nullptr;
  return std::make_unique<PoolLowering>(*pool);
}

}  // namespace qconv::opencl::nvidia
