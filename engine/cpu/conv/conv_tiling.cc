#include "engine/cpu/conv/conv_tiling.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <numeric>

#include "base/integers.h"
#include "engine/cpu/conv/axis.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/cpu/amx/matrix_job.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {
namespace {

// A task's weights and source share the level 2 cache.
constexpr int64_t kTaskWeightBytes = 384 << 10;
constexpr int64_t kTaskSourceBytes = 256 << 10;
// A depthwise band is written and read back in the level 1 cache.
constexpr int64_t kBandBytes = 20 << 10;
// Enough to even out a thread that starts late.
constexpr int64_t kTasksPerThread = 4;
// In vector products. About a microsecond, against 50 ns to start a task.
constexpr int64_t kMinTaskWork = 8192;
// The most that a depthwise task holds, so that it notices cancellation.
constexpr int64_t kBandsPerTask = 16;

int64_t StagedSize(const Axis& axis, int64_t outputs, bool adjacent = false) {
  return Patch::Staged(axis, {0, outputs}, adjacent).size;
}

int64_t BlockPartsToFitCache(const PackedConv& conv) {
  return std::min(CeilDiv(conv.weight_bytes, kTaskWeightBytes),
                  std::ssize(conv.blocks));
}

}  // namespace

ConvTiling::ConvTiling(const PackedConv& conv, const Geometry& geometry,
                       int64_t images, int threads)
    : y{conv.shape.y, geometry.pad_top, geometry.input.height,
        geometry.output.height},
      x{conv.shape.x, geometry.pad_left, geometry.input.width,
        geometry.output.width},
      images_(images),
      blocks_(std::ssize(conv.blocks)) {
  const auto is_identity = [](const Axis& axis) {
    return axis.window.taps == 1 && axis.window.stride == 1 &&
           axis.inputs == axis.outputs;
  };
  is_flat_ = is_identity(y) && is_identity(x);
  if (is_flat_) {
    x.inputs = x.outputs = geometry.input.pixels();
    y.inputs = y.outputs = 1;
  }
  if (conv.form == PackedConv::Form::kTapGroups) {
    FitMatrices(conv, threads);
    return;
  }
  if (conv.form == PackedConv::Form::kDepthwise) {
    FitDepthwiseToCaches(conv);
  } else if (conv.form == PackedConv::Form::kWinograd) {
    FitWinograd(conv, threads);
    return;
  } else {
    FitDenseToCaches(conv);
  }
  if (threads > 1) SplitForThreads(conv, threads);
  // Tasks that stream start on whole lines, and list no pixels.
  streams_ = !conv.stream_weights.empty() && block_parts_ == 1 &&
             x.outputs >= column_parts_ * kStreamPixels;
  if (streams_) column_unit_ = kStreamPixels;
}

void ConvTiling::FitDenseToCaches(const PackedConv& conv) {
  block_parts_ = BlockPartsToFitCache(conv);
  const int64_t pixel_bytes = conv.SourcePixelBytes();
  const bool adjacent = conv.form == PackedConv::Form::kDenseRows;
  const int64_t pixels = kMaxListedPixels;
  // Several rows, so that the pixels along the sides fill register tiles.
  int64_t columns =
      std::min(x.outputs, pixels / std::min<int64_t>(y.outputs, 4));
  int64_t rows = std::min(y.outputs, pixels / columns);
  while (rows * columns > 1 &&
         SaturatingProduct({StagedSize(y, rows),
                            StagedSize(x, columns, adjacent), pixel_bytes}) >
             kTaskSourceBytes) {
    int64_t& longer = rows * 4 > columns && rows > 1 ? rows : columns;
    longer = CeilDiv(longer, 2);
  }
  row_parts_ = CeilDiv(y.outputs, rows);
  column_parts_ = CeilDiv(x.outputs, columns);
}

void ConvTiling::FitDepthwiseToCaches(const PackedConv& conv) {
  block_parts_ = BlockPartsToFitCache(conv);
  // A sliding kernel stages nothing, but the blocks share cache lines.
  const int64_t column_bytes =
      conv.slides() ? CeilDiv(conv.InputPixelBytes(), 8)
                    : conv.rows() * conv.WordWeightBytes(conv.blocks.front());
  int64_t columns = std::min<int64_t>(x.outputs, kMaxListedPixels);
  while (columns > 1 && StagedSize(x, columns) * column_bytes > kBandBytes) {
    columns = CeilDiv(columns, 2);
  }
  band_rows =
      std::clamp<int64_t>(kBandBytes / (StagedSize(x, columns) * column_bytes),
                          1, kMaxListedPixels / columns);
  row_parts_ = CeilDiv(y.outputs, band_rows * kBandsPerTask);
  column_parts_ = CeilDiv(x.outputs, columns);
}

void ConvTiling::FitWinograd(const PackedConv& conv, int threads) {
  // Its driver fits the caches. Each part of the blocks transforms the input
  // again, and each part of the pixels reads the weights again.
  in_squares_ = true;
  row_unit_ = column_unit_ = conv.kernel.square_side;
  constexpr int64_t kPixels = 2048;
  column_parts_ = CeilDiv(x.outputs, kPixels / 8);
  const int64_t most_rows = CeilDiv(y.outputs, row_unit_);
  row_parts_ = std::min(CeilDiv(y.outputs, kPixels / max_columns()), most_rows);
  if (conv.weight_bytes > kTaskWeightBytes || most_rows < 2 * int64_t{threads})
    block_parts_ = std::min(CeilDiv(threads, task_count()), blocks_);
  const int64_t others = task_count() / row_parts_;
  row_parts_ = std::min(
      RoundUp(row_parts_, threads / std::gcd<int64_t>(threads, others)),
      most_rows);
}

void ConvTiling::FitMatrices(const PackedConv& conv, int threads) {
  // Processors with AMX have 2 MiB of level 2 cache. It holds a task's weights,
  // its source and output, and the next task's input.
  constexpr int64_t kWeightBytes = 640 << 10;
  constexpr int64_t kPixelBytes = 160 << 10;
  constexpr int64_t kMaxPixels = 1024;
  constexpr int64_t kMinPixels = int64_t{2} * kPartPixels;
  // Threads seldom share a cache line of output, and only an image's last
  // pixels leave the matrix unit half empty.
  block_unit_ = kLineBytes / kPartChannels;
  column_unit_ = kPartPixels;
  const int64_t block_units = std::max<int64_t>(blocks_ / block_unit_, 1);
  const int64_t source_bytes = conv.tap_group.bytes *
                               std::min(y.window.stride, conv.rows()) *
                               std::min(x.window.stride, conv.columns());
  const int64_t all_pixels = images_ * y.outputs * x.outputs;

  // With n parts a thread reads 1 / n of the weights, and reads and copies
  // n / threads of the source. The power of two that makes their sum the least
  // is the last whose square is at most this.
  const int64_t square = conv.weight_bytes * threads / source_bytes /
                         std::max<int64_t>(all_pixels, 1);
  int64_t parts = 1;
  while (2 * parts <= threads && 4 * parts * parts <= square) parts *= 2;
  block_parts_ = std::min(
      std::max(CeilDiv(conv.weight_bytes, kWeightBytes), parts), block_units);

  const int64_t tasks = threads > 1 ? 2 * kTasksPerThread * threads : 1;
  const int64_t pixels = std::clamp(
      std::min(
          kPixelBytes / (source_bytes + conv.OutputPixelBytes() / block_parts_),
          CeilDiv(all_pixels * block_parts_, tasks)),
      kMinPixels, kMaxPixels);
  // A few rows at least, since neighbouring rows share their source.
  const int64_t least_rows = std::min<int64_t>(y.outputs, conv.rows());
  column_parts_ = std::min(CeilDiv(x.outputs * least_rows, pixels),
                           std::max<int64_t>(x.outputs / column_unit_, 1));
  row_parts_ = CeilDiv(y.outputs, CeilDiv(pixels, max_columns()));

  const int64_t others = std::max<int64_t>(task_count() / block_parts_, 1);
  block_parts_ =
      std::clamp(CeilDiv(threads, others), block_parts_, block_units);
}

void ConvTiling::SplitForThreads(const PackedConv& conv, int threads) {
  const int64_t pixels = images_ * y.outputs * x.outputs;
  const int64_t work =
      SaturatingProduct({pixels, conv.weight_bytes / conv.vector_bytes()});
  const int64_t wanted = std::clamp<int64_t>(work / kMinTaskWork, threads,
                                             threads * kTasksPerThread);
  if (work < kMinTaskWork) return;

  // Grows `parts` toward `wanted` tasks, in a number that the threads share
  // evenly if there is one.
  const auto split = [&](int64_t& parts, int64_t most) {
    const int64_t others = task_count() / parts;
    parts = std::max(parts, std::min(CeilDiv(wanted, others), most));
    if (task_count() >= 4 * threads * kTasksPerThread) return;
    for (int64_t more = parts; more <= std::min(most, 2 * parts); ++more) {
      if (more * others % threads != 0) continue;
      parts = more;
      break;
    }
  };
  // Threads that split the channels each read all the source, and threads that
  // split the pixels each read all the weights.
  const bool weights_dominate =
      conv.weight_bytes > pixels * conv.SourcePixelBytes();
  if (weights_dominate) split(block_parts_, blocks_);
  if (task_count() < threads * 2 || task_count() % threads != 0 ||
      !weights_dominate) {
    constexpr int64_t kMinColumns = 24;
    split(row_parts_, std::max<int64_t>(y.outputs / row_unit_, 1));
    split(column_parts_, CeilDiv(x.outputs, kMinColumns));
    split(block_parts_, blocks_);
  }
}

ConvTask ConvTiling::Task(int64_t index) const {
  const auto next = [&](int64_t size, int64_t parts, int64_t unit = 1) {
    if (parts == 1) return Interval{0, size};
    // A part of a square costs as much as a whole one.
    const int64_t units = in_squares_ ? CeilDiv(size, unit) : size / unit;
    const Interval part = PartOf(units, parts, index % parts);
    index /= parts;
    return Interval{part.first * unit,
                    part.end == units ? size : part.end * unit};
  };
  ConvTask task;
  task.columns = next(x.outputs, column_parts_, column_unit_);
  task.rows = next(y.outputs, row_parts_, row_unit_);
  task.image = next(images_, images_).first;
  task.blocks = next(blocks_, block_parts_, block_unit_);
  return task;
}

}  // namespace qconv::cpu
