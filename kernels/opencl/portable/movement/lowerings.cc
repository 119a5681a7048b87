#include "kernels/opencl/portable/movement/lowerings.h"

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <numeric>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "kernels/layers/open_copy.h"
#include "kernels/layers/sampling.h"
#include "kernels/opencl/portable/movement/sources.h"
#include "kernels/opencl/portable/plain_lowering.h"
#include "kernels/opencl/portable/program.h"
#include "kernels/opencl/portable/settings.h"

namespace qconv::opencl::portable {
namespace {

// The widest unit of units.cl that divides all of `sizes`.
int64_t UnitBytes(const std::vector<int64_t>& sizes) {
  int64_t unit = 16;
  for (const int64_t size : sizes) unit = std::gcd(unit, size);
  return unit;
}

// Every kernel's scalars begin with the unit and the output's size.
Launch UnitLaunch(int64_t unit, int64_t output_bytes,
                  std::vector<int64_t> scalars) {
  scalars.insert(scalars.begin(), {unit, output_bytes / unit});
  return LinearLaunch(output_bytes / unit, kWorkItems, scalars);
}

// The arguments of strided_copy.cl: five, and two for each axis.
constexpr size_t kCopyScalars = 5 + 2 * (StridedCopy::kMaxAxes + 1);

// The launch that transposes blocks, if `axes` of bytes, innermost first, allow
// it.
std::optional<Launch> BlockLaunch(std::vector<StridedCopy::Axis> axes,
                                  int64_t first, int64_t output_bytes) {
  const auto row = std::ranges::find(axes, 1, &StridedCopy::Axis::stride);
  if (row == axes.begin() || row == axes.end()) return std::nullopt;
  int64_t inner_bytes = 1;
  for (auto axis = axes.begin(); axis != row; ++axis) inner_bytes *= axis->size;
  const int64_t row_bytes = row->size;
  axes.erase(row);
  if ((first | row_bytes | axes.front().size) % 4 != 0 ||
      std::ranges::any_of(axes, [](const StridedCopy::Axis& axis) {
        return axis.stride < 0 || axis.stride % 4 != 0;
      }))
    return std::nullopt;
  axes.front() = {axes.front().size / 4, axes.front().stride * 4};
  std::vector<int64_t> scalars = {row_bytes / 4, inner_bytes / 4, 0, 0,
                                  first / 4};
  for (const auto& [size, stride] : axes)
    scalars.insert(scalars.end(), {size, stride / 4});
  scalars.resize(kCopyScalars);
  return UnitLaunch(16, output_bytes, std::move(scalars));
}

// The launch that gathers words. `axes` of bytes are innermost first, around
// runs of `run`, and end with the batch.
Launch GatherLaunch(std::vector<StridedCopy::Axis> axes, int64_t run,
                    int64_t first, int64_t image_words) {
  // As the kernel's GATHERED_IMAGES.
  constexpr int64_t kImages = 8;
  const auto [batch, image_stride] = axes.back();
  axes.pop_back();
  std::vector<int64_t> scalars = {0,     image_words, batch, image_stride,
                                  first, run,         1};
  for (const auto& [size, stride] : axes)
    scalars.insert(scalars.end(), {size, stride});
  scalars.resize(kCopyScalars);
  return UnitLaunch(1, CeilDiv(batch, kImages) * image_words,
                    std::move(scalars));
}

Launch LaunchOf(const StridedCopy& layer, const Geometry& geometry,
                int64_t batch) {
  const int64_t output_bytes = batch * ImageBytes(layer.type, geometry.output);
  const int64_t bytes = ElementBytes(layer.type);
  // Innermost first, with strides in bytes, around runs that stay in order.
  std::vector<StridedCopy::Axis> axes;
  int64_t run = layer.axes.empty() ? output_bytes : bytes;
  for (const auto& [size, stride] : std::views::reverse(layer.axes)) {
    if (axes.empty() && stride * bytes == run) {
      run *= size;
    } else {
      axes.push_back({size, stride * bytes});
    }
  }
  if (!layer.axes.empty()) {
    axes.push_back({batch, ImageBytes(layer.type, geometry.input)});
  }
  if (run == 1) {
    if (auto blocks = BlockLaunch(axes, layer.first_element, output_bytes))
      return *std::move(blocks);
  }
  std::vector<int64_t> offsets = {run, layer.first_element * bytes};
  for (const StridedCopy::Axis& axis : axes) offsets.push_back(axis.stride);
  const int64_t unit = UnitBytes(offsets);
  const int64_t image_bytes = output_bytes / batch;
  if (unit < 4 && batch > 1 && image_bytes % 4 == 0 && !axes.empty())
    return GatherLaunch(axes, run, layer.first_element * bytes,
                        image_bytes / 4);

  std::vector<int64_t> scalars = {0, 0, 0, 0,
                                  layer.first_element * bytes / unit};
  // As the kernel's RUN_ITEMS.
  constexpr int64_t kRunItems = 16;
  const bool shares_runs =
      unit < 4 && run >= 2 * kRunItems * unit && run <= 64 * kRunItems * unit;
  if (shares_runs) {
    scalars[1] = run / unit;
  } else if (run > unit) {
    scalars.insert(scalars.end(), {run / unit, 1});
  }
  for (const auto& [size, stride] : axes) {
    scalars.insert(scalars.end(), {size, stride / unit});
  }
  scalars.resize(kCopyScalars);
  return UnitLaunch(
      unit, shares_runs ? output_bytes / run * kRunItems * unit : output_bytes,
      std::move(scalars));
}

Launch LaunchOf(const OpenCopy& layer, const Geometry& geometry,
                int64_t batch) {
  return LaunchOf(AtSize(layer, geometry), geometry, batch);
}

Launch LaunchOf(const Padding& layer, const Geometry& geometry, int64_t batch) {
  const ImageShape& in = geometry.input;
  const ImageShape& out = geometry.output;
  const int64_t front = PixelBytes(layer.type, layer.before.channels);
  const int64_t in_depth = PixelBytes(layer.type, in.channels);
  const int64_t out_depth = PixelBytes(layer.type, out.channels);
  const int64_t unit = UnitBytes({front, in_depth, out_depth});
  std::array<uint8_t, 4> word = {};
  for (size_t i = 0; i < word.size(); ++i) {
    word[i] = layer.value[i % ElementBytes(layer.type)];
  }
  return UnitLaunch(
      unit, batch * ImageBytes(layer.type, out),
      {std::bit_cast<int32_t>(word), layer.before.height, in.height, out.height,
       layer.before.width, in.width, out.width, front / unit, in_depth / unit,
       out_depth / unit});
}

Launch LaunchOf(const Concatenation& layer, const Geometry& geometry,
                int64_t batch) {
  const auto row_bytes = [&](const ImageShape& image) {
    return ImageBytes(layer.type, image) / layer.Rows(geometry.output);
  };
  std::vector<int64_t> sizes = {row_bytes(geometry.output),
                                row_bytes(geometry.input)};
  for (const ImageShape& image : geometry.other_inputs) {
    sizes.push_back(row_bytes(image));
  }
  const int64_t unit = UnitBytes(sizes);
  for (int64_t& size : sizes) size /= unit;
  const int64_t rows = batch * layer.Rows(geometry.output);
  const int64_t items = CeilDiv(rows, 16 / unit) * sizes.front();
  sizes.insert(sizes.begin(), {unit, items, rows});
  return LinearLaunch(items, kWorkItems, sizes);
}

void Append(const Positions& positions, int64_t outputs,
            std::vector<int64_t>& scalars) {
  scalars.insert(scalars.end(), {positions.inputs, outputs});
  for (const float value : {positions.offset, positions.multiplier,
                            positions.divisor, positions.shift}) {
    scalars.push_back(std::bit_cast<int32_t>(value));
  }
}

void Append(const Sampling& sampling, int64_t outputs,
            std::vector<int64_t>& scalars) {
  Append(sampling.positions, outputs, scalars);
  scalars.insert(scalars.end(), {sampling.fixed_step,
                                 std::bit_cast<int32_t>(sampling.threshold)});
}

void Append(const Blending& blending, int64_t outputs,
            std::vector<int64_t>& scalars) {
  Append(blending.positions, outputs, scalars);
  scalars.insert(scalars.end(),
                 {blending.fixed_step / 1024, blending.fixed_step % 1024});
}

Launch LaunchOf(const Resize& layer, const Geometry& geometry, int64_t batch) {
  const int64_t depth = PixelBytes(layer.type, geometry.input.channels);
  const int64_t unit = UnitBytes({depth});
  const auto [down, across] = SamplingsOf(layer, geometry);
  std::vector<int64_t> scalars = {depth / unit};
  Append(down, geometry.output.height, scalars);
  Append(across, geometry.output.width, scalars);
  return UnitLaunch(unit, batch * ImageBytes(layer.type, geometry.output),
                    std::move(scalars));
}

// The output rows that a work item of bilinear.cl computes.
constexpr int kBandRows = 8;
// More than any channel's index has.
constexpr int kIndexBits = 24;

// `options` are the kernel's last scalars.
Launch LaunchOf(const BilinearResize& layer, const Geometry& geometry,
                int64_t batch, const std::vector<int64_t>& options = {},
                bool whole_pixels = false) {
  const ImageShape& out = geometry.output;
  const auto [down, across] = BlendingsOf(layer, geometry);
  const BlendRounding rounding = RoundingOf(layer);
  const int64_t band_items =
      RoundUp(out.width * (whole_pixels ? 1 : CeilDiv(out.channels, kLanes)),
              kWorkItems);
  // A small output takes short bands, so that about so many items fill a GPU.
  constexpr int64_t kWantedItems = 1 << 15;
  const int64_t band_rows = std::clamp<int64_t>(
      batch * out.height * band_items / kWantedItems, 2, kBandRows);
  std::vector<int64_t> scalars = {
      band_rows,         out.channels,
      layer.zero_point,  std::bit_cast<int32_t>(layer.scale),
      rounding.positive, rounding.negative};
  Append(down, out.height, scalars);
  Append(across, out.width, scalars);
  scalars.insert(scalars.end(), options.begin(), options.end());
  return LinearLaunch(batch * CeilDiv(out.height, band_rows) * band_items,
                      kWorkItems, scalars);
}

// Lets an 8-bit `layer` take the nodes that end a segmenter.
int ClaimEnding(const BilinearResize& layer,
                std::span<const Follower> followers, PlainKernel& kernel) {
  if (!Is8Bit(layer.type)) return 0;
  const auto end_with = [&](std::string_view name, std::string_view define,
                            std::vector<int64_t> options) {
    kernel.name = name;
    std::ranges::find(kernel.defines, define, &Define::name)->value = 1;
    kernel.launch = [&layer, define, options = std::move(options)](
                        const Geometry& geometry, int64_t batch) {
      return LaunchOf(layer, geometry, batch, options,
                      /*whole_pixels=*/define == "ARG_MAX");
    };
  };
  const auto* const search = FirstAs<ArgMax>(followers);
  if (search != nullptr && search->axis == &ImageShape::channels) {
    // With these bits flipped, the largest key wins.
    const uint32_t index_mask = (1U << kIndexBits) - 1;
    const uint32_t flips =
        (search->smallest ? ~index_mask : 0) | (search->last ? 0 : index_mask);
    end_with("resize_bilinear+arg_max", "ARG_MAX",
             {ElementBytes(search->index_type), static_cast<int32_t>(flips)});
    return 1;
  }
  const auto* const relayout = FirstAs<Relayout>(followers);
  const auto* const reals =
      relayout == nullptr ? nullptr : FirstAs<Dequantize>(followers.subspan(1));
  if (reals == nullptr ||
      relayout->direction != Relayout::Direction::kToClient ||
      relayout->layout != Layout::kNchw || !IsPerTensor(*reals) ||
      reals->output_type != DataType::kFloat32) {
    return 0;
  }
  end_with("resize_bilinear+planes+dequantize", "REAL_PLANES",
           {reals->zero_points.front(), BitsOf(reals->scales.front())});
  return 2;
}

// `kernel` lacks only its launch, and units.cl before its files.
template <typename Kind>
std::unique_ptr<Lowering> LowerMovement(const Kind& layer, PlainKernel kernel,
                                        const DeviceTraits& device) {
  kernel.allows_large_groups = !std::same_as<Kind, BilinearResize>;
  kernel.files.insert(kernel.files.begin(), kUnitsCl);
  kernel.launch = [&layer](const Geometry& geometry, int64_t batch) {
    return LaunchOf(layer, geometry, batch);
  };
  return LowerPlain(std::move(kernel), device);
}

}  // namespace

std::unique_ptr<Lowering> Lower(const StridedCopy& layer,
                                const DeviceTraits& device) {
  return LowerMovement(
      layer, {.name = "strided_copy", .files = {kStridedCopyCl}}, device);
}

std::unique_ptr<Lowering> Lower(const Padding& layer,
                                const DeviceTraits& device) {
  return LowerMovement(layer, {.name = "pad", .files = {kPadCl}}, device);
}

std::unique_ptr<Lowering> Lower(const Concatenation& layer,
                                const DeviceTraits& device) {
  std::string macro = "#define FOR_INPUTS(f)";
  for (int i = 0; i < layer.input_count; ++i) {
    absl::StrAppend(&macro, " f(", i, ")");
  }
  return LowerMovement(layer,
                       {.name = "concatenate",
                        .preamble = macro + "\n",
                        .files = {kConcatenateCl}},
                       device);
}

std::unique_ptr<Lowering> Lower(const Resize& layer,
                                const DeviceTraits& device) {
  return LowerMovement(
      layer, {.name = "resize", .files = {kPositionsCl, kResizeCl}}, device);
}

std::unique_ptr<Lowering> Lower(const BilinearResize& layer,
                                const DeviceTraits& device) {
  using Method = BilinearResize::Method;
  using Rule = Blending::Rule;
  std::vector<Define> defines = {
      {"BAND_ROWS", kBandRows},
      {"BLEND_BITS", kBlendBits},
      {"INDEX_BITS", kIndexBits},
      {"ARG_MAX", 0},
      {"REAL_PLANES", 0},
      Enumerator("TYPE", layer.type),
      Enumerator("METHOD", layer.method),
      Enumerator("METHOD_DEQUANTIZED", Method::kDequantized),
      Enumerator("METHOD_CHAINED", Method::kChained),
      Enumerator("METHOD_DIFFERENCES", Method::kDifferences),
      Enumerator("METHOD_FIXED_POINT", Method::kFixedPoint),
      Enumerator("RULE", Blending::RuleOf(layer)),
      Enumerator("RULE_ONNX", Rule::kOnnx),
      Enumerator("RULE_ONNX_FIXED", Rule::kOnnxFixed),
      Enumerator("RULE_TFLITE", Rule::kTflite),
      Enumerator("RULE_TFLITE_FIXED", Rule::kTfliteFixed)};
  return LowerMovement(
      layer,
      {.name = "resize_bilinear",
       .defines = std::move(defines),
       .files = {kPositionsCl, kBilinearCl},
       .claim = std::bind_front(ClaimEnding, std::cref(layer))},
      device);
}

std::unique_ptr<Lowering> Lower(const OpenCopy& layer,
                                const DeviceTraits& device) {
  return LowerMovement(layer, {.name = "open_copy", .files = {kStridedCopyCl}},
                       device);
}

std::unique_ptr<Lowering> Lower(const Gather& layer,
                                const DeviceTraits& device) {
  const auto launch = [&layer](const Geometry& geometry, int64_t batch) {
    const int64_t run = PixelBytes(layer.type, layer.inner);
    const int64_t unit = UnitBytes({run});
    std::vector<int64_t> scalars = {
        run / unit, layer.count, layer.OuterOf(geometry.output),
        ElementBytes(layer.index_type), std::ssize(layer.sizes)};
    for (int i = 0; i < Gather::kMaxIndexedAxes; ++i)
      scalars.push_back(i < std::ssize(layer.sizes) ? layer.sizes[i] : 1);
    return UnitLaunch(unit, batch * ImageBytes(layer.type, geometry.output),
                      std::move(scalars));
  };
  PlainKernel kernel = {.name = "gather",
                        .allows_large_groups = true,
                        .defines = {{"HAS_CONSTANT", !layer.constant.empty()}},
                        .files = {kUnitsCl, kGatherCl},
                        .launch = launch};
  if (!layer.constant.empty()) kernel.constants = {ViewOf(layer.constant)};
  return LowerPlain(std::move(kernel), device);
}

}  // namespace qconv::opencl::portable
