#include "engine/cpu/drivers/reductions.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "base/integers.h"
#include "engine/cpu/conv/axis.h"
#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/drivers/pixels_jobs.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "engine/model/views.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/reductions/reductions.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/reduction_terms.h"
#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {
namespace {

// Output pixels, in rows, whose every element reads up to `taps` inputs.
struct Outputs {
  ImageShape image;
  int64_t taps = 1;
  // Whether each pixel builds on the one before, so that long strips are best.
  bool slides = false;
};

// Some channels of neighbouring pixels in one row.
struct Strip {
  int64_t row = 0;
  Interval columns;
  Interval channels;
};

// Calls `function` in parallel on strips that cover the outputs. A task is up
// to about two thousand vectors of input, or else one window of a cache line of
// channels, which is at most one pass over the image.
void ForEachStrip(
    const Reducer& reducer, const Outputs& outputs,
    std::span<const ImageBuffers> images, Team team,
    absl::FunctionRef<void(const ImageBuffers&, const Strip&)> function) {
  constexpr int64_t kLine = 64;
  const bool packed =
      reducer.method == Reducer::Method::kMax && Is8Bit(reducer.type);
  const int64_t most_reads = packed ? 128 << 10 : 32 << 10;
  const int64_t reads = SaturatingProduct(
      {std::ssize(images), outputs.image.elements(), outputs.taps});
  // Two tasks a thread, while each is worth more than the cost of starting it.
  const int64_t task_reads =
      std::clamp(reads / team.size() / 2, most_reads / 4, most_reads);
  const int64_t channels = outputs.image.channels;
  const int64_t block = std::min(
      outputs.slides ? kLine
                     : RoundUp(CeilDiv(task_reads, outputs.taps), kLine),
      channels);
  const int64_t blocks = CeilDiv(channels, block);
  const int64_t step = CeilDiv(task_reads, block * outputs.taps);
  const Interval pixels = PixelsOf(team.stripe(), outputs.image);
  const int64_t parts = CeilDiv(pixels.size(), step) * blocks;
  team.Run(std::ssize(images) * parts, [&](int64_t task, Scratch&) {
    const ImageBuffers& image = images[task / parts];
    if (image.Cancelled()) return;
    const int64_t channel = task % blocks * block;
    const int64_t first = pixels.first + task % parts / blocks * step;
    const int64_t end = std::min(first + step, pixels.end);
    const int64_t row_size = outputs.image.width;
    for (int64_t row = first / row_size; row * row_size < end; ++row) {
      const Interval columns = {first - row * row_size, end - row * row_size};
      function(image,
               {row,
                columns.Intersect({0, row_size}),
                {channel, std::min(channel + block, outputs.image.channels)}});
    }
  });
}

// A pooling window along one axis, as runs of outputs that read the same taps
// and divide by the same count.
class PooledAxis {
 public:
  PooledAxis(const Pooling& layer, const Axis& axis)
      : axis_(axis),
        runs_(axis.Runs()),
        counted_(CountedSpanOf(layer, axis.window, axis.inputs)) {
    // Only the last window can overhang the padding.
    const int64_t last = axis.outputs - 1;
    if (layer.ceil_mode && runs_.back().outputs.size() > 1) {
      runs_.back().outputs.end = last;
      runs_.push_back({{last, last + 1}, runs_.back().taps});
    }
  }

  const TapRun& RunOf(int64_t output) const {
    return *std::ranges::partition_point(
        runs_, [&](const TapRun& run) { return run.outputs.end <= output; });
  }

  // The first position on the image that `output` of `run` reads.
  int64_t FirstInput(const TapRun& run, int64_t output) const {
    return run.taps.size() > 0 ? axis_.InputOf(output, run.taps.first) : 0;
  }

  int64_t Counted(const TapRun& run) const {
    if (counted_.first == 0) return run.taps.size();
    const int64_t reach = std::max<int64_t>(
        counted_.end - axis_.InputOf(run.outputs.first, 0), 0);
    return std::min<int64_t>(CeilDiv(reach, axis_.window.dilation),
                             axis_.window.taps);
  }

 private:
  Axis axis_;
  TapRuns runs_;
  CountedSpan counted_;
};

class PoolingDriver : public Driver {
 public:
  PoolingDriver(const Pooling& layer, VectorSet vectors)
      : layer_(layer), kernels_(KernelsFor<PoolingKernels>(vectors)) {}

  std::string_view kernel_name() const override {
    return layer_.reducer.method == Reducer::Method::kMax ? "max_pool"
                                                          : "average_pool";
  }
  ViewSupport view_support() const override { return {true, true}; }
  Striping StripingFor(const Geometry& /*geometry*/,
                       int /*stripes*/) const override {
    return Striping::kReadsAnyRows;
  }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const ImageShape& in = geometry.input;
    const ImageShape& out = geometry.output;
    const Reducer reducer = ReducerAt(layer_, geometry);
    const int64_t bytes = ElementBytes(reducer.type);
    const PooledAxis y(layer_,
                       {layer_.y, geometry.pad_top, in.height, out.height});
    const PooledAxis x(layer_,
                       {layer_.x, geometry.pad_left, in.width, out.width});
    // From one pixel to the next, in elements.
    const int64_t in_step = images.front().input.stride / bytes;
    const int64_t out_step = images.front().output.stride / bytes;
    const bool slides = reducer.sums_integers() && layer_.x.dilation == 1 &&
                        IsWorthSliding(layer_.x.taps) &&
                        in.width > layer_.x.taps;
    const auto run = [&](const ImageBuffers& image, const Strip& strip) {
      const TapRun& rows = y.RunOf(strip.row);
      const int64_t top = y.FirstInput(rows, strip.row);
      for (int64_t column = strip.columns.first; column < strip.columns.end;) {
        const TapRun& columns = x.RunOf(column);
        const int64_t end = std::min(columns.outputs.end, strip.columns.end);
        const int64_t source = top * in.width + x.FirstInput(columns, column);
        const int64_t target = strip.row * out.width + column;
        kernels_.pool(
            {.reducer = &reducer,
             .divisor =
                 DivisorOf(reducer, y.Counted(rows) * x.Counted(columns)),
             .input = image.input.At(source) + strip.channels.first * bytes,
             .output = image.output.At(target) + strip.channels.first * bytes,
             .pixels = {end - column, layer_.x.stride * in_step},
             .channels = {strip.channels.size(), 1},
             .taps = {{},
                      {},
                      {rows.taps.size(),
                       layer_.y.dilation * in.width * in_step},
                      {columns.taps.size(), layer_.x.dilation * in_step}},
             .output_step = out_step,
             .slide = slides && end - column > 1 &&
                              IsWorthSliding(columns.taps.size())
                          ? layer_.x.stride
                          : 0});
        column = end;
      }
    };
    // The windows along the sides are each summed anew.
    const int64_t taps = layer_.x.taps;
    const int64_t across =
        slides ? int64_t{2} * layer_.x.stride + taps * taps / in.width : taps;
    ForEachStrip(reducer,
                 {out, std::min(layer_.y.taps * across, in.pixels()), slides},
                 images, team, run);
  }

 private:
  // A window that slides reads each of its columns twice.
  bool IsWorthSliding(int64_t columns) const {
    return columns >= 5 * int64_t{layer_.x.stride};
  }

  const Pooling& layer_;
  const PoolingKernels kernels_;
};

// The innermost loop of the outputs serves as channels, and the next as
// columns.
class MeanDriver : public Driver {
 public:
  MeanDriver(const Mean& layer, VectorSet vectors)
      : layer_(layer), kernels_(KernelsFor<PoolingKernels>(vectors)) {}

  std::string_view kernel_name() const override { return "mean"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const MeanLoops loops = LoopsOf(layer_, geometry.input);
    const Loop columns = loops.outputs[kMaxLoops - 2];
    const Loop channels = loops.outputs[kMaxLoops - 1];
    const ImageShape out = {loops.outputs[0].count * loops.outputs[1].count,
                            columns.count, channels.count};
    const int64_t bytes = ElementBytes(layer_.reducer.type);
    PoolingJob whole;
    whole.reducer = &layer_.reducer;
    whole.divisor = DivisorOf(layer_.reducer, CountOf(loops.taps));
    std::ranges::copy(loops.taps, whole.taps);
    whole.output_step = channels.count;
    const auto run = [&](const ImageBuffers& image, const Strip& strip) {
      const int64_t first =
          (strip.row * out.width + strip.columns.first) * out.channels +
          strip.channels.first;
      PoolingJob job = whole;
      job.input = image.input.data + OffsetOf(loops.outputs, first) * bytes;
      job.output = image.output.data + first * bytes;
      job.pixels = {strip.columns.size(), columns.step};
      job.channels = {strip.channels.size(), channels.step};
      kernels_.pool(job);
    };
    ForEachStrip(layer_.reducer, {out, whole.divisor.count}, images, team, run);
  }

 private:
  const Mean& layer_;
  const PoolingKernels kernels_;
};

class SoftmaxDriver : public PixelwiseDriver {
 public:
  SoftmaxDriver(const Softmax& layer, VectorSet vectors)
      : layer_(layer), kernels_(KernelsFor<SoftmaxKernels>(vectors)) {}

  std::string_view kernel_name() const override { return "softmax"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    ForEachPixelsJob(
        layer_, geometry.input, images, team, [&](const PixelsJob& job) {
          kernels_.softmax({job, &layer_, layer_.exponentials.data(),
                            layer_.fixed_exponentials.data()});
        });
  }

 private:
  const Softmax& layer_;
  const SoftmaxKernels kernels_;
};

}  // namespace

std::unique_ptr<Driver> MakeDriver(const Pooling& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<PoolingDriver>(layer, kernels.vectors);
}

std::unique_ptr<Driver> MakeDriver(const Mean& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<MeanDriver>(layer, kernels.vectors);
}

std::unique_ptr<Driver> MakeDriver(const Softmax& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<SoftmaxDriver>(layer, kernels.vectors);
}

}  // namespace qconv::cpu
