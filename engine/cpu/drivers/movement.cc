#include "engine/cpu/drivers/movement.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <span>
#include <string_view>

#include "base/integers.h"
#include "engine/cpu/conv/axis.h"
#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/drivers/shuffle.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "engine/model/views.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conversions/relayout.h"
#include "kernels/cpu/movement/blocks.h"
#include "kernels/cpu/movement/shuffle.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/open_copy.h"
#include "kernels/layers/positions.h"
#include "kernels/layers/sampling.h"
#include "kernels/layers/types.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {
namespace {

// An output, seen as a matrix of items.
struct Matrix {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t item_bytes = 1;
  // A block has a multiple of so many rows, but for the last.
  int64_t row_multiple = 1;
  // The rows of the image, each a whole number of these. Only stripes need it.
  int64_t height = 1;
};

// Calls `function(image, rows, columns)` in parallel, on blocks that cover
// `matrix`. Only a row that is long is cut.
template <typename Function>
void ForEachBlock(const Matrix& matrix, std::span<const ImageBuffers> images,
                  Team team, Function function) {
  constexpr int64_t kTaskBytes = 32 << 10;
  const int64_t across = std::min(
      matrix.columns, CeilDiv(matrix.columns * matrix.item_bytes, kTaskBytes));
  const int64_t step =
      RoundUp(CeilDiv(kTaskBytes, matrix.columns * matrix.item_bytes),
              matrix.row_multiple);
  const int64_t width = CeilDiv(matrix.columns, across);
  const int64_t per_band = CeilDiv(matrix.columns, width);
  const Interval rows =
      PixelsOf(team.stripe(), {matrix.height, matrix.rows / matrix.height});
  const int64_t blocks = CeilDiv(rows.size(), step) * per_band;
  team.Run(std::ssize(images) * blocks, [&](int64_t index, Scratch&) {
    const ImageBuffers& image = images[index / blocks];
    if (image.Cancelled()) return;
    const int64_t row = rows.first + index % blocks / per_band * step;
    const int64_t column = index % per_band * width;
    function(image, rows.Intersect({row, row + step}),
             Interval{column, std::min(column + width, matrix.columns)});
  });
}

class PlainCopyDriver : public Driver {
 public:
  explicit PlainCopyDriver(DataType type) : type_(type) {}

  std::string_view kernel_name() const override { return "copy"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const ImageShape& shape = geometry.output;
    ForEachBlock(
        {.columns = shape.pixels() * PixelBytes(type_, shape.channels)}, images,
        team, [](const ImageBuffers& image, Interval, Interval bytes) {
          std::memcpy(image.output.data + bytes.first,
                      image.input.data + bytes.first, bytes.size());
        });
  }

 private:
  const DataType type_;
};

// The output's columns are the last axis, and its rows all the others.
class StridedCopyDriver : public Driver {
 public:
  StridedCopyDriver(const StridedCopy& layer, VectorSet vectors)
      : layer_(layer),
        kernels_(KernelsFor<ShuffleKernels>(vectors)),
        bytes_(ElementBytes(layer.type)),
        outer_(std::span(layer.axes).first(layer.axes.size() - 1)),
        across_(layer.axes.back()) {
    if (outer_.empty()) return;
    down_ = outer_.back();
    outer_ = outer_.first(outer_.size() - 1);
  }

  std::string_view kernel_name() const override { return "strided_copy"; }
  Striping StripingFor(const Geometry& geometry,
                       int /*stripes*/) const override {
    return SlicesChannels(layer_, geometry.input, geometry.output)
               ? Striping::kReadsOwnRows
               : Striping::kNone;
  }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    if (IsInPlace(images.front())) return;
    // A transpose writes whole rows, and reads whole cache lines.
    const int64_t rows = geometry.output.elements() / across_.size;
    Matrix matrix = Transposes()
                        ? Matrix{rows, 1, across_.size * bytes_, 64 / bytes_}
                        : Matrix{rows, across_.size, bytes_};
    if (SlicesChannels(layer_, geometry.input, geometry.output))
      matrix.height = geometry.output.height;
    ForEachBlock(
        matrix, images, team,
        [&](const ImageBuffers& image, Interval band, Interval columns) {
          for (int64_t row = band.first; row < band.end;) {
            const int64_t count =
                std::min(band.end - row, down_.size - row % down_.size);
            const int64_t from = RowStart(row) + columns.first * across_.stride;
            const int64_t to = row * across_.size + columns.first;
            CopyRows(count, columns.size(), image.input.data + from * bytes_,
                     image.output.data + to * bytes_);
            row += count;
          }
        });
  }

 private:
  // Whether FindViews has made the output a view of the input. A view into one
  // of the model's inputs cannot be written, and is null.
  bool IsInPlace(const ImageBuffers& image) const {
    return image.output.data == nullptr ||
           image.output.data ==
               image.input.data + layer_.first_element * bytes_;
  }

  bool Transposes() const { return down_.stride == 1 && across_.stride > 1; }

  int64_t RowStart(int64_t row) const {
    return layer_.first_element + row % down_.size * down_.stride +
           PositionOf(outer_, row / down_.size);
  }

  // Of rows that differ only along `down_`.
  void CopyRows(int64_t rows, int64_t columns, const uint8_t* source,
                uint8_t* destination) const {
    const int64_t row_bytes = across_.size * bytes_;
    if (across_.stride == 1) {
      CopyRuns(rows, columns * bytes_, source, down_.stride * bytes_,
               destination, row_bytes);
    } else if (!Transposes()) {
      for (int64_t row = 0; row < rows; ++row) {
        CopyRuns(columns, bytes_, source + row * down_.stride * bytes_,
                 across_.stride * bytes_, destination + row * row_bytes,
                 bytes_);
      }
    } else {
      // The columns lie like the planes of an NCHW image.
      RelayoutPixels(
          {Relayout::Direction::kFromClient, layer_.type, Layout::kNchw},
          {1, across_.stride, across_.size}, 0, rows, source, destination,
          kernels_);
    }
  }

  const StridedCopy& layer_;
  const ShuffleKernels kernels_;
  const int bytes_;
  // The layer's axes are `outer_`, `down_` and `across_`.
  std::span<const StridedCopy::Axis> outer_;
  StridedCopy::Axis down_ = {.size = 1, .stride = 0};
  const StridedCopy::Axis across_;
};

class OpenCopyDriver : public Driver {
 public:
  OpenCopyDriver(const OpenCopy& layer, const KernelSet& kernels)
      : layer_(layer), kernels_(kernels) {}

  std::string_view kernel_name() const override { return "open_copy"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const StridedCopy copy = AtSize(layer_, geometry);
    MakeDriver(copy, kernels_)->Run(geometry, images, team);
  }

 private:
  const OpenCopy& layer_;
  const KernelSet kernels_;
};

// The output's rows are the layer's `outer`, and its columns the indices.
class GatherDriver : public Driver {
 public:
  explicit GatherDriver(const Gather& layer) : layer_(layer) {}

  std::string_view kernel_name() const override { return "gather"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    // The columns whose sources are listed at once.
    constexpr int kListed = 512;
    const int64_t outer = layer_.OuterOf(geometry.output);
    const int64_t run = PixelBytes(layer_.type, layer_.inner);
    const int64_t input_row =
        PixelBytes(layer_.type, geometry.input.elements() / outer);
    ForEachBlock(
        {outer, layer_.count, run}, images, team,
        [&](const ImageBuffers& image, Interval rows, Interval columns) {
          int32_t sources[kListed];
          for (int64_t x = columns.first; x < columns.end; x += kListed) {
            const auto listed = std::span(sources).first(
                columns.Intersect({x, x + kListed}).size());
            for (int64_t i = x; int32_t& source : listed)
              source = SourceOf(image, i++);
            for (int64_t row = rows.first; row < rows.end; ++row) {
              GatherRuns(listed, run, image.input.data + row * input_row,
                         image.output.data + (row * layer_.count + x) * run);
            }
          }
        });
  }

 private:
  int32_t SourceOf(const ImageBuffers& image, int64_t column) const {
    const int bytes = ElementBytes(layer_.index_type);
    const uint8_t* next = (layer_.constant.empty() ? image.other_inputs[0].data
                                                   : layer_.constant.data()) +
                          column * std::ssize(layer_.sizes) * bytes;
    int64_t source = 0;
    for (const int64_t size : layer_.sizes) {
      const int64_t index =
          bytes == 4 ? Load<int32_t>(next) : Load<int64_t>(next);
      source = source * size +
               std::clamp<int64_t>(index + (index < 0 ? size : 0), 0, size - 1);
      next += bytes;
    }
    return static_cast<int32_t>(source);
  }

  const Gather& layer_;
};

class PaddingDriver : public Driver {
 public:
  explicit PaddingDriver(const Padding& layer) : layer_(layer) {}

  std::string_view kernel_name() const override { return "pad"; }
  Striping StripingFor(const Geometry& /*geometry*/,
                       int /*stripes*/) const override {
    return layer_.before.height + layer_.after.height == 0
               ? Striping::kReadsOwnRows
               : Striping::kReadsAnyRows;
  }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const ImageShape& out = geometry.output;
    ForEachBlock(
        {.rows = out.height,
         .columns = out.width,
         .item_bytes = PixelBytes(layer_.type, out.channels),
         .height = out.height},
        images, team,
        [&](const ImageBuffers& image, Interval rows, Interval columns) {
          for (int64_t y = rows.first; y < rows.end; ++y) {
            PadRow(geometry, image, y, columns);
          }
        });
  }

 private:
  void PadRow(const Geometry& geometry, const ImageBuffers& image, int64_t y,
              Interval columns) const {
    const ImageShape& in = geometry.input;
    const ImageShape& before = layer_.before;
    const int64_t in_pixel = PixelBytes(layer_.type, in.channels);
    const int64_t out_pixel = PixelBytes(layer_.type, geometry.output.channels);
    uint8_t* const row =
        image.output.data + y * geometry.output.width * out_pixel;
    const auto fill = [&](Interval part) {
      Fill(layer_, part.size() * out_pixel, row + part.first * out_pixel);
    };
    const int64_t source_y = y - before.height;
    const Interval inside =
        columns.Intersect({before.width, before.width + in.width});
    if (source_y < 0 || source_y >= in.height || inside.size() <= 0) {
      return fill(columns);
    }
    if (in_pixel == out_pixel) {
      fill({columns.first, inside.first});
      fill({inside.end, columns.end});
    } else {
      fill(columns);
    }
    const int64_t from = source_y * in.width + inside.first - before.width;
    CopyRuns(inside.size(), in_pixel, image.input.data + from * in_pixel,
             in_pixel,
             row + inside.first * out_pixel +
                 PixelBytes(layer_.type, before.channels),
             out_pixel);
  }

  const Padding& layer_;
};

class ConcatenationDriver : public Driver {
 public:
  explicit ConcatenationDriver(const Concatenation& layer) : layer_(layer) {}

  std::string_view kernel_name() const override { return "concatenate"; }
  ViewSupport view_support() const override {
    return {JoinsChannels(), JoinsChannels()};
  }
  Striping StripingFor(const Geometry& /*geometry*/,
                       int /*stripes*/) const override {
    return JoinsChannels() ? Striping::kReadsOwnRows : Striping::kNone;
  }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const int64_t rows = layer_.Rows(geometry.output);
    const auto row_bytes = [&](const ImageShape& shape) {
      return shape.elements() / rows * ElementBytes(layer_.type);
    };
    // When it joins channels, a row is a pixel.
    const auto step_of = [&](const ImageShape& shape, int64_t stride) {
      return JoinsChannels() ? stride : row_bytes(shape);
    };
    const int64_t out_step =
        step_of(geometry.output, images.front().output.stride);
    ForEachBlock(
        {.rows = rows,
         .columns = row_bytes(geometry.output),
         .height = JoinsChannels() ? geometry.output.height : 1},
        images, team,
        [&](const ImageBuffers& image, Interval band, Interval columns) {
          Interval own;
          const auto append = [&](const ImageShape& shape,
                                  const InputPixels& input) {
            own = {own.end, own.end + row_bytes(shape)};
            const Interval part = own.Intersect(columns);
            // FindViews may have put the input in its place.
            if (part.size() <= 0 || input.data == image.output.data + own.first)
              return;
            const int64_t step = step_of(shape, input.stride);
            CopyRuns(band.size(), part.size(),
                     input.data + band.first * step + (part.first - own.first),
                     step,
                     image.output.data + band.first * out_step + part.first,
                     out_step);
          };
          append(geometry.input, image.input);
          for (size_t i = 0; i < image.other_inputs.size(); ++i) {
            append(geometry.other_inputs[i], image.other_inputs[i]);
          }
        });
  }

 private:
  bool JoinsChannels() const { return layer_.axis == &ImageShape::channels; }

  const Concatenation& layer_;
};

class ResizeDriver : public Driver {
 public:
  explicit ResizeDriver(const Resize& layer) : layer_(layer) {}

  std::string_view kernel_name() const override { return "resize"; }
  Striping StripingFor(const Geometry& /*geometry*/,
                       int /*stripes*/) const override {
    return Striping::kReadsAnyRows;
  }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const ImageShape& out = geometry.output;
    ForEachBlock(
        {out.height, out.width, PixelBytes(layer_.type, out.channels),
         /*row_multiple=*/2, out.height},
        images, team,
        [&](const ImageBuffers& image, Interval rows, Interval columns) {
          for (int64_t x = columns.first; x < columns.end; x += kListed) {
            ResizeBlock(geometry, image, rows,
                        columns.Intersect({x, x + kListed}));
          }
        });
  }

 private:
  // The columns whose sources are listed at once.
  static constexpr int kListed = 512;

  void ResizeBlock(const Geometry& geometry, const ImageBuffers& image,
                   Interval rows, Interval columns) const {
    const auto [down, across] = SamplingsOf(layer_, geometry);
    int32_t sources[kListed];
    for (int64_t i = 0; i < columns.size(); ++i) {
      sources[i] = static_cast<int32_t>(across.InputOf(columns.first + i));
    }
    const int64_t pixel = PixelBytes(layer_.type, geometry.input.channels);
    const int64_t out_row = geometry.output.width * pixel;
    int64_t last_source = -1;
    for (int64_t y = rows.first; y < rows.end; ++y) {
      uint8_t* const to =
          image.output.data + y * out_row + columns.first * pixel;
      const int64_t source = down.InputOf(y);
      if (source == last_source) {
        std::memcpy(to, to - out_row, columns.size() * pixel);
      } else {
        GatherRuns(std::span(sources).first(columns.size()), pixel,
                   image.input.data + source * geometry.input.width * pixel,
                   to);
      }
      last_source = source;
    }
  }

  const Resize& layer_;
};

}  // namespace

std::unique_ptr<Driver> MakeDriver(const StridedCopy& layer,
                                   const KernelSet& kernels) {
  if (layer.axes.empty()) return std::make_unique<PlainCopyDriver>(layer.type);
  if (auto shuffle = MakeShuffleDriver(layer, kernels.vectors)) return shuffle;
  return std::make_unique<StridedCopyDriver>(layer, kernels.vectors);
}

std::unique_ptr<Driver> MakeDriver(const Padding& layer,
                                   const KernelSet& /*kernels*/) {
  return std::make_unique<PaddingDriver>(layer);
}

std::unique_ptr<Driver> MakeDriver(const Concatenation& layer,
                                   const KernelSet& /*kernels*/) {
  return std::make_unique<ConcatenationDriver>(layer);
}

std::unique_ptr<Driver> MakeDriver(const Resize& layer,
                                   const KernelSet& /*kernels*/) {
  return std::make_unique<ResizeDriver>(layer);
}

std::unique_ptr<Driver> MakeDriver(const OpenCopy& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<OpenCopyDriver>(layer, kernels);
}

std::unique_ptr<Driver> MakeDriver(const Gather& layer,
                                   const KernelSet& /*kernels*/) {
  return std::make_unique<GatherDriver>(layer);
}

}  // namespace qconv::cpu
