#include "kernels/opencl/portable/reductions/lowerings.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "base/integers.h"
#include "kernels/layers/reduction_terms.h"
#include "kernels/opencl/portable/plain_lowering.h"
#include "kernels/opencl/portable/program.h"
#include "kernels/opencl/portable/reductions/sources.h"
#include "kernels/opencl/portable/settings.h"

namespace qconv::opencl::portable {
namespace {

using Method = Reducer::Method;

// About as many as hide the latency of memory.
constexpr int64_t kItemsPerComputeUnit = 1024;

// The logarithm of how many items of a group can share `parts`.
int SharingBits(int64_t parts) {
  return std::bit_width(
      static_cast<uint64_t>(std::min<int64_t>(parts, kWorkItems) - 1));
}

// A kernel on reduce.cl.
class ReducerLowering : public LayerLowering {
 public:
  ReducerLowering(const Reducer& reducer, std::string_view name,
                  std::string_view file, const DeviceTraits& device,
                  bool in_order = false)
      : in_order_(in_order),
        reducer_(reducer),
        name_(name),
        file_(file),
        keeps_denormals_(device.keeps_denormals),
        wanted_items_(device.compute_units * kItemsPerComputeUnit) {}

  int64_t constant_bytes() const override { return 0; }
  std::vector<std::vector<uint8_t>> Constants() const override { return {}; }
  std::string KernelName(int /*tile*/) const override {
    return std::string(name_);
  }

  ProgramSource Source(int /*tile*/) const override {
    const bool bytes = Is8Bit(reducer_.type);
    const bool averages = reducer_.method != Method::kMax;
    ProgramSource source;
    source.text = ProgramText(
        keeps_denormals_,
        {{"WORK_ITEMS", kWorkItems},
         {"MAX_BYTES", bytes && !averages},
         {"AVERAGE_BYTES", bytes && averages},
         {"FLOATS", !bytes},
         {"IN_ORDER", in_order_},
         Enumerator("METHOD_MAX", Method::kMax),
         Enumerator("METHOD_DEQUANTIZED", Method::kDequantized),
         Enumerator("METHOD_DEQUANTIZED_AFFINE", Method::kDequantizedAffine),
         Enumerator("METHOD_FLOAT_SCALE", Method::kFloatScale),
         Enumerator("METHOD_FLOAT_AFFINE", Method::kFloatAffine),
         Enumerator("METHOD_FIXED_POINT", Method::kFixedPoint)},
        {kQuotientCl, kReduceCl, file_});
    return source;
  }

 protected:
  struct Work {
    int64_t octets = 0;
    // Of one output: in all, and in its innermost loop.
    int64_t taps = 0;
    int64_t inner_taps = 0;
  };

  // `own` are the kernel's scalars after REDUCER_PARAMETERS.
  Launch LaunchOf(const Reducer& reducer, const Work& work,
                  const std::vector<int64_t>& own) const {
    const int slice_bits =
        reducer.sums_integers()
            ? SharingBits(std::min(work.inner_taps,
                                   CeilDiv(wanted_items_, work.octets)))
            : 0;
    const Divisor divisor = DivisorOf(reducer, work.taps);
    std::vector<int64_t> scalars = {work.octets,
                                    slice_bits,
                                    static_cast<int>(reducer.method),
                                    static_cast<int>(reducer.type),
                                    static_cast<int>(reducer.activation),
                                    reducer.input_zero_point,
                                    BitsOf(reducer.input_scale),
                                    BitsOf(reducer.output_scale),
                                    reducer.range.zero_point,
                                    reducer.range.min,
                                    reducer.range.max,
                                    BitsOf(divisor.scale),
                                    BitsOf(divisor.offset),
                                    divisor.multiplier,
                                    divisor.shift};
    scalars.insert(scalars.end(), own.begin(), own.end());
    return LinearLaunch(work.octets << slice_bits, kWorkItems, scalars);
  }

  // As reduce.cl's IN_ORDER.
  const bool in_order_;

 private:
  const Reducer& reducer_;
  std::string_view name_;
  std::string_view file_;
  bool keeps_denormals_;
  int64_t wanted_items_;
};

class PoolingLowering : public ReducerLowering {
 public:
  PoolingLowering(const Pooling& layer, const DeviceTraits& device)
      : ReducerLowering(
            layer.reducer,
            layer.reducer.method == Method::kMax ? "max_pool" : "average_pool",
            kPoolCl, device),
        layer_(layer) {}

  Launch LaunchFor(int /*tile*/, const Geometry& geometry,
                   int64_t batch) const override {
    const ImageShape& output = geometry.output;
    std::vector<int64_t> scalars = {
        output.channels, layer_.counted != Pooling::Counted::kOnImage};
    const auto add_axis = [&](const WindowAxis& axis, int64_t inputs,
                              int64_t outputs, int pad) {
      scalars.insert(scalars.end(),
                     {inputs, outputs, axis.taps, axis.stride, axis.dilation,
                      pad, CountedSpanOf(layer_, axis, inputs).end});
    };
    add_axis(layer_.y, geometry.input.height, output.height, geometry.pad_top);
    add_axis(layer_.x, geometry.input.width, output.width, geometry.pad_left);
    return LaunchOf(
        ReducerAt(layer_, geometry),
        {.octets = batch * output.pixels() * CeilDiv(output.channels, kLanes),
         .taps = int64_t{layer_.y.taps} * layer_.x.taps,
         .inner_taps = layer_.x.taps},
        scalars);
  }

 private:
  const Pooling& layer_;
};

class MeanLowering : public ReducerLowering {
 public:
  MeanLowering(const Mean& layer, const DeviceTraits& device)
      : ReducerLowering(layer.reducer, "mean", kMeanCl, device,
                        device.keeps_denormals &&
                            !layer.reducer.sums_integers() &&
                            layer.reducer.type != DataType::kFloat16),
        layer_(layer) {}

  Launch LaunchFor(int /*tile*/, const Geometry& geometry,
                   int64_t batch) const override {
    const auto [outputs, taps] = LoopsOf(layer_, geometry.input);
    std::vector<int64_t> scalars = {geometry.input.elements()};
    for (const Loops& loops : {outputs, taps}) {
      for (const Loop& loop : loops)
        scalars.insert(scalars.end(), {loop.count, loop.step});
    }
    const int64_t columns = outputs.back().count;
    const int64_t rows = batch * CountOf(outputs) / columns;
    return LaunchOf(layer_.reducer,
                    {.octets = rows * CeilDiv(columns, in_order_ ? 1 : kLanes),
                     .taps = CountOf(taps),
                     .inner_taps = taps.back().count},
                    scalars);
  }

 private:
  const Mean& layer_;
};

class SoftmaxLowering : public LayerLowering {
 public:
  SoftmaxLowering(const Softmax& layer, const DeviceTraits& device)
      : layer_(layer), keeps_denormals_(device.keeps_denormals) {}

  int64_t constant_bytes() const override {
    return layer_.exponentials.size() * sizeof(float) +
           layer_.fixed_exponentials.size() * sizeof(int32_t);
  }

  std::vector<std::vector<uint8_t>> Constants() const override {
    if (Is(Softmax::Method::kFloat)) return {};
    if (Is(Softmax::Method::kFixedPoint))
      return {BytesOf(layer_.fixed_exponentials)};
    return {BytesOf(layer_.exponentials)};
  }

  std::string KernelName(int /*tile*/) const override { return "softmax"; }

  ProgramSource Source(int /*tile*/) const override {
    ProgramSource source;
    source.text =
        ProgramText(keeps_denormals_,
                    {{"WORK_ITEMS", kWorkItems},
                     {"FLOATS", Is(Softmax::Method::kFloat)},
                     {"FIXED_POINT", Is(Softmax::Method::kFixedPoint)},
                     {"TABLE", !layer_.exponentials.empty()}},
                    {kQuotientCl, kSoftmaxCl});
    return source;
  }

  Launch LaunchFor(int /*tile*/, const Geometry& geometry,
                   int64_t batch) const override {
    const int64_t pixels = batch * geometry.input.pixels();
    const int64_t channels = geometry.input.channels;
    const int team_bits = SharingBits(CeilDiv(channels, kLanes));
    return LinearLaunch(
        pixels << team_bits, kWorkItems,
        {pixels, channels, team_bits, static_cast<int>(layer_.input_type),
         static_cast<int>(layer_.output_type), Is(Softmax::Method::kQuotient),
         BitsOf(layer_.factor), layer_.range.zero_point, layer_.range.min,
         layer_.range.max});
  }

 private:
  bool Is(Softmax::Method method) const { return layer_.method == method; }

  const Softmax& layer_;
  bool keeps_denormals_;
};

}  // namespace

std::unique_ptr<Lowering> Lower(const Pooling& layer,
                                const DeviceTraits& device) {
  return std::make_unique<PoolingLowering>(layer, device);
}

std::unique_ptr<Lowering> Lower(const Mean& layer, const DeviceTraits& device) {
  return std::make_unique<MeanLowering>(layer, device);
}

std::unique_ptr<Lowering> Lower(const Softmax& layer,
                                const DeviceTraits& device) {
  return std::make_unique<SoftmaxLowering>(layer, device);
}

std::unique_ptr<Lowering> Lower(const ArgMax& layer,
                                const DeviceTraits& device) {
  const int64_t wanted_items = device.compute_units * kItemsPerComputeUnit;
  const auto launch = [&layer, wanted_items](const Geometry& geometry,
                                             int64_t batch) {
    const auto [outer, length, inner] = layer.LinesOf(geometry.input);
    const int64_t lines = batch * outer * inner;
    // Items share a line to fill the device, or to read a long one together.
    constexpr int64_t kElementsPerItem = 32;
    const int team_bits =
        SharingBits(std::max(std::min(length, CeilDiv(wanted_items, lines)),
                             inner == 1 ? length / kElementsPerItem : 1));
    return LinearLaunch(
        lines << team_bits, kWorkItems,
        {lines, length, inner, team_bits, ElementBytes(layer.index_type),
         layer.smallest, layer.last, layer.skips_nan});
  };
  return LowerPlain({.name = "arg_max",
                     .defines = {Enumerator("TYPE", layer.type)},
                     .files = {kArgMaxCl},
                     .launch = launch},
                    device);
}

std::unique_ptr<Lowering> Lower(const MatMul& layer,
                                const DeviceTraits& device) {
  // Of the square of outputs that a work group computes.
  constexpr int kSide = 32;
  const auto launch = [&layer](const Geometry& /*geometry*/, int64_t batch) {
    const Requantization& stage = layer.requantization;
    const bool fixed = IsFixedPoint(stage.rounding);
    const int64_t squares = batch * layer.count * CeilDiv(layer.rows, kSide) *
                            CeilDiv(layer.columns, kSide);
    return LinearLaunch(
        squares * kWorkItems, kWorkItems,
        {layer.rows, layer.depth, layer.columns,
         static_cast<int>(layer.input_types[0]),
         static_cast<int>(layer.input_types[1]), layer.zero_points[0],
         layer.zero_points[1], static_cast<int>(stage.output_type), fixed,
         fixed ? stage.multipliers[0] : BitsOf(stage.scales[0]),
         fixed ? stage.shifts[0] : 0, stage.range.zero_point, stage.range.min,
         stage.range.max});
  };
  const bool floats = IsFloat(layer.input_types[0]);
  return LowerPlain({.name = "mat_mul",
                     .needs = floats ? Needs::kExactFloats : Needs::kNothing,
                     .defines = {{"FLOATS", floats}, {"SIDE", kSide}},
                     .files = {kMatMulCl},
                     .launch = launch},
                    device);
}

std::unique_ptr<Lowering> Lower(const LayerNorm& layer,
                                const DeviceTraits& device) {
  // Each member of a team repeats the divisions and the square root.
  constexpr int64_t kMostChannelsAlone = 96;
  const int team = std::ssize(layer.scales) <= kMostChannelsAlone
                       ? 1
                       : LayerNorm::kPartialSums;
  const auto launch = [&layer, team](const Geometry& geometry, int64_t batch) {
    const int64_t pixels = batch * geometry.input.pixels();
    return LinearLaunch(
        pixels * team, kWorkItems,
        {pixels, geometry.input.channels, layer.input_zero_point,
         BitsOf(layer.input_scale), BitsOf(layer.epsilon),
         BitsOf(layer.output_scale), layer.range.zero_point, layer.range.min,
         layer.range.max});
  };
  return LowerPlain({.name = "layer_norm",
                     .needs = Needs::kDoubles,
                     .defines = {Enumerator("INPUT_TYPE", layer.input_type),
                                 {"QUANTIZES", Is8Bit(layer.output_type)},
                                 {"TEAM", team}},
                     .files = {kLayerNormCl},
                     .constants = {ViewOf(layer.scales), ViewOf(layer.offsets)},
                     .launch = launch},
                    device);
}

}  // namespace qconv::opencl::portable
