#include "kernels/opencl/portable/reductions/lowerings.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <iterator>
#include <utility>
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

// `kernel` is one on reduce.cl, whose IN_ORDER is `in_order`.
std::unique_ptr<Lowering> LowerReducer(const Reducer& reducer, bool in_order,
                                       PlainKernel kernel,
                                       const DeviceTraits& device) {
  const bool bytes = Is8Bit(reducer.type);
  const bool averages = reducer.method != Method::kMax;
  kernel.defines = {
      {"MAX_BYTES", bytes && !averages},
      {"AVERAGE_BYTES", bytes && averages},
      {"FLOATS", !bytes},
      {"IN_ORDER", in_order},
      Enumerator("METHOD_MAX", Method::kMax),
      Enumerator("METHOD_DEQUANTIZED", Method::kDequantized),
      Enumerator("METHOD_DEQUANTIZED_AFFINE", Method::kDequantizedAffine),
      Enumerator("METHOD_FLOAT_SCALE", Method::kFloatScale),
      Enumerator("METHOD_FLOAT_AFFINE", Method::kFloatAffine),
      Enumerator("METHOD_FIXED_POINT", Method::kFixedPoint)};
  kernel.files.insert(kernel.files.begin(), {kQuotientCl, kReduceCl});
  return LowerPlain(std::move(kernel), device);
}

struct ReducerWork {
  int64_t octets = 0;
  // Of one output: in all, and in its innermost loop.
  int64_t taps = 0;
  int64_t inner_taps = 0;
};

// `own` are the kernel's scalars after REDUCER_PARAMETERS.
Launch ReducerLaunch(const Reducer& reducer, const ReducerWork& work,
                     int64_t compute_units, const std::vector<int64_t>& own) {
  const int64_t wanted_items = compute_units * kItemsPerComputeUnit;
  const int slice_bits =
      reducer.sums_integers()
          ? SharingBits(
                std::min(work.inner_taps, CeilDiv(wanted_items, work.octets)))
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

}  // namespace

std::unique_ptr<Lowering> Lower(const Pooling& layer,
                                const DeviceTraits& device) {
  const auto launch = [&layer, units = device.compute_units](
                          const Geometry& geometry, int64_t batch) {
    const ImageShape& output = geometry.output;
    std::vector<int64_t> scalars = {
        output.channels, layer.counted != Pooling::Counted::kOnImage};
    const auto add_axis = [&](const WindowAxis& axis, int64_t inputs,
                              int64_t outputs, int pad) {
      scalars.insert(scalars.end(),
                     {inputs, outputs, axis.taps, axis.stride, axis.dilation,
                      pad, CountedSpanOf(layer, axis, inputs).end});
    };
    add_axis(layer.y, geometry.input.height, output.height, geometry.pad_top);
    add_axis(layer.x, geometry.input.width, output.width, geometry.pad_left);
    return ReducerLaunch(
        ReducerAt(layer, geometry),
        {.octets = batch * output.pixels() * CeilDiv(output.channels, kLanes),
         .taps = int64_t{layer.y.taps} * layer.x.taps,
         .inner_taps = layer.x.taps},
        units, scalars);
  };
  const bool is_max = layer.reducer.method == Method::kMax;
  return LowerReducer(layer.reducer, /*in_order=*/false,
                      {.name = is_max ? "max_pool" : "average_pool",
                       .allows_large_groups = true,
                       .files = {kPoolCl},
                       .launch = launch},
                      device);
}

std::unique_ptr<Lowering> Lower(const Mean& layer, const DeviceTraits& device) {
  const bool in_order = device.keeps_denormals &&
                        !layer.reducer.sums_integers() &&
                        layer.reducer.type != DataType::kFloat16;
  const auto launch = [&layer, in_order, units = device.compute_units](
                          const Geometry& geometry, int64_t batch) {
    const auto [outputs, taps] = LoopsOf(layer, geometry.input);
    std::vector<int64_t> scalars = {geometry.input.elements()};
    for (const Loops& loops : {outputs, taps}) {
      for (const Loop& loop : loops)
        scalars.insert(scalars.end(), {loop.count, loop.step});
    }
    const int64_t columns = outputs.back().count;
    const int64_t rows = batch * CountOf(outputs) / columns;
    return ReducerLaunch(
        layer.reducer,
        {.octets = rows * CeilDiv(columns, in_order ? 1 : kLanes),
         .taps = CountOf(taps),
         .inner_taps = taps.back().count},
        units, scalars);
  };
  return LowerReducer(layer.reducer, in_order,
                      {.name = "mean", .files = {kMeanCl}, .launch = launch},
                      device);
}

std::unique_ptr<Lowering> Lower(const Softmax& layer,
                                const DeviceTraits& device) {
  const auto launch = [&layer](const Geometry& geometry, int64_t batch) {
    const int64_t pixels = batch * geometry.input.pixels();
    const int64_t channels = geometry.input.channels;
    const int team_bits = SharingBits(CeilDiv(channels, kLanes));
    return LinearLaunch(
        pixels << team_bits, kWorkItems,
        {pixels, channels, team_bits, static_cast<int>(layer.input_type),
         static_cast<int>(layer.output_type),
         layer.method == Softmax::Method::kQuotient, BitsOf(layer.factor),
         layer.range.zero_point, layer.range.min, layer.range.max});
  };
  const bool floats = layer.method == Softmax::Method::kFloat;
  const bool fixed_point = layer.method == Softmax::Method::kFixedPoint;
  PlainKernel kernel = {.name = "softmax",
                        .allows_large_groups = true,
                        .defines = {{"FLOATS", floats},
                                    {"FIXED_POINT", fixed_point},
                                    {"TABLE", !layer.exponentials.empty()}},
                        .files = {kQuotientCl, kSoftmaxCl},
                        .launch = launch};
  if (!floats) {
    kernel.constants = {fixed_point ? ViewOf(layer.fixed_exponentials)
                                    : ViewOf(layer.exponentials)};
  }
  return LowerPlain(std::move(kernel), device);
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
  // An item for each octet of it, if the device allows so many.
  const int items = device.max_work_group_size >= 2 * kWorkItems
                        ? 2 * kWorkItems
                        : kWorkItems;
  const auto launch = [&layer, items](const Geometry& /*geometry*/,
                                      int64_t batch) {
    const Requantization& stage = layer.requantization;
    const bool fixed = IsFixedPoint(stage.rounding);
    const int64_t squares = batch * layer.count * CeilDiv(layer.rows, kSide) *
                            CeilDiv(layer.columns, kSide);
    return LinearLaunch(
        squares * items, items,
        {layer.rows, layer.depth, layer.columns,
         static_cast<int>(layer.input_types[0]),
         static_cast<int>(layer.input_types[1]), layer.zero_points[0],
         layer.zero_points[1], static_cast<int>(stage.output_type), fixed,
         fixed ? stage.multipliers[0] : BitsOf(stage.scales[0]),
         fixed ? stage.shifts[0] : 0, stage.range.zero_point, stage.range.min,
         stage.range.max});
  };
  const bool floats = IsFloat(layer.input_types[0]);
  return LowerPlain(
      {.name = "mat_mul",
       .needs = floats ? Needs::kExactFloats : Needs::kNothing,
       .defines = {{"FLOATS", floats}, {"SIDE", kSide}, {"ITEMS", items}},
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
  // Teams repeat the sums, so they only fill what would otherwise be idle.
  const int64_t wanted_items = device.compute_units * kItemsPerComputeUnit / 2;
  const auto launch = [&layer, team, wanted_items](const Geometry& geometry,
                                                   int64_t batch) {
    const int64_t pixels = batch * geometry.input.pixels();
    const int64_t teams = std::clamp<int64_t>(
        wanted_items / (pixels * team), 1,
        CeilDiv(geometry.input.channels, int64_t{team} * kLanes));
    return LinearLaunch(
        pixels * teams * team, kWorkItems,
        {pixels, teams, geometry.input.channels, layer.input_zero_point,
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
