// Cuts a task into squares of outputs. Some squares at a time have their
// inputs transformed, and then meet each block's weights.

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/integers.h"
#include "engine/cpu/conv/axis.h"
#include "engine/cpu/conv/conv_tasks.h"
#include "engine/cpu/conv/conv_tiling.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/pack_winograd.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {
namespace {

// The transformed inputs and their products stay in the level 2 cache, beside
// the weights. Where those do not fit, more squares share each pass over them.
constexpr int64_t kPatchBytes = 256 << 10;
constexpr int64_t kLargePatchBytes = 1 << 20;

// An odd number of cache lines, so that the terms fall in different sets.
int64_t TermStep(int64_t bytes) { return RoundUp(bytes, 128) + 64; }

// The outputs along one axis, cut into squares' sides. Where they do not fill
// the last, up to that many squares are each one short, which saves a term.
struct Sides {
  Sides(Interval outputs, int side)
      : outputs(outputs),
        side(side),
        count(CeilDiv(outputs.size(), side)),
        whole(std::max<int64_t>(outputs.size() - count * (side - 1), 0)) {}

  Interval operator[](int64_t index) const {
    const auto start = [&](int64_t i) {
      return outputs.first + i * (side - 1) + std::min(i, whole);
    };
    return outputs.Intersect({start(index), start(index + 1)});
  }

  Interval Whole() const { return {0, whole}; }
  Interval Short() const { return {whole, count}; }

  const Interval outputs;
  const int side;
  const int64_t count;
  // The first so many are not short.
  const int64_t whole;
};

// A task's squares, in an order in which those of the full width follow each
// other, and those of the full height too.
class Squares {
 public:
  Squares(const ConvTask& task, int side)
      : y_(task.rows, side),
        x_(task.columns, side),
        kinds_{{y_.Short(), x_.Whole()},
               {y_.Whole(), x_.Whole()},
               {y_.Whole(), x_.Short()},
               {y_.Short(), x_.Short()}} {}

  int64_t size() const { return y_.count * x_.count; }
  Interval Wide() const { return {0, y_.count * x_.whole}; }
  Interval Tall() const {
    const int64_t first = y_.Short().size() * x_.whole;
    return {first, first + y_.whole * x_.count};
  }

  // Calls visit(rows, columns) with the outputs of each square of `part`.
  template <typename Visit>
  void ForEach(Interval part, Visit visit) const {
    int64_t first = 0;
    for (const auto& [rows, columns] : kinds_) {
      for (int64_t y = rows.first; y < rows.end; ++y, first += columns.size()) {
        const Interval own = part.Intersect({first, first + columns.size()});
        for (int64_t i = own.first; i < own.end; ++i)
          visit(y_[y], x_[columns.first + i - first]);
      }
    }
  }

 private:
  // Indices into the sides.
  struct Kind {
    Interval rows;
    Interval columns;
  };

  const Sides y_;
  const Sides x_;
  const Kind kinds_[4];
};

// Those of `squares` that are in `part`, counted from its first.
SquareRange Within(Interval part, Interval squares) {
  const Interval both = squares.Intersect(part);
  return {static_cast<int>(both.first - part.first),
          static_cast<int>(both.end - part.first)};
}

template <int kSide>
class WinogradTask {
 public:
  WinogradTask(const PackedConv& conv, const ConvTiling& tiling,
               const ConvTask& task, const ImageBuffers& image,
               Scratch& scratch)
      : conv_(conv),
        y_(tiling.y),
        x_(tiling.x),
        task_(task),
        image_(image),
        scratch_(scratch),
        words_(conv.blocks.front().words),
        squares_(task, kSide) {}

  void Run() {
    const int64_t squares = squares_.size();
    const int64_t room = conv_.weight_bytes > kCachedWinogradBytes
                             ? kLargePatchBytes
                             : kPatchBytes;
    const int64_t parts = CeilDiv(
        squares, std::clamp<int64_t>(
                     room / kTerms / (words_ * kWordBytes + ProductBytes()), 1,
                     kMaxListedPixels));
    for (int64_t part = 0; part < parts; ++part) {
      RunSquares(PartOf(squares, parts, part));
    }
  }

 private:
  static constexpr int64_t kTerms = int64_t{kSide + 2} * (kSide + 2);

  // Of one square and term. The first block is the widest.
  int64_t ProductBytes() const {
    return conv_.WordWeightBytes(conv_.blocks.front());
  }

  void RunSquares(Interval squares) {
    const int64_t square_bytes = words_ * kWordBytes;
    const int64_t term_step = TermStep(squares.size() * square_bytes);
    const int64_t product_step = TermStep(squares.size() * ProductBytes());
    const int64_t pixels = squares.size() * kSide * kSide;
    uint8_t* const terms =
        scratch_.patch.Reserve(kTerms * (term_step + product_step));
    auto* const output_offsets = reinterpret_cast<int64_t*>(
        scratch_.patch_sources.Reserve(pixels * int64_t{sizeof(int64_t)}));
    int64_t i = 0;
    squares_.ForEach(squares, [&](Interval rows, Interval columns) {
      scratch_.source_offsets[i] = i * square_bytes;
      Transform(rows.first, columns.first, term_step, terms + i * square_bytes);
      ListOutputs(rows, columns, output_offsets + ++i * kSide * kSide);
    });
    TileJob job = {.pixels = static_cast<int>(pixels),
                   .source = terms,
                   .source_offsets = scratch_.source_offsets,
                   .output_offsets = output_offsets};
    LaterWeights* const later = LaterWeightsOf(image_, scratch_);
    Upcoming upcoming;
    job.words = words_;
    job.source_column_step = term_step;
    job.products = terms + kTerms * term_step;
    job.product_step = product_step;
    job.wide_squares = Within(squares, squares_.Wide());
    job.tall_squares = Within(squares, squares_.Tall());
    job.streams_weights = conv_.weight_bytes > kCachedWinogradBytes;
    for (int64_t b = task_.blocks.first; b < task_.blocks.end; ++b) {
      if (image_.Cancelled()) return;
      const ChannelBlock& block = conv_.blocks[b];
      AimJob(conv_, block, image_, /*first_pixel=*/0, job);
      job.upcoming = WeightsAfter(conv_, b + 1, 1, later, upcoming);
      // The first squares have brought the layer's own.
      if (squares.first > 0)
        job.upcoming = later == nullptr ? nullptr : &later->upcoming;
      job.initial = &conv_.initial[block.first_channel];
      job.weights = conv_.weights.data() + block.weights_offset;
      job.weight_column_step = words_ * conv_.WordWeightBytes(block);
      conv_.kernel.multiply(job);
    }
  }

  void Transform(int64_t row, int64_t column, int64_t term_step,
                 uint8_t* terms) const {
    const int64_t channels = conv_.shape.input_channels();
    const uint8_t* pixels[kTerms];
    const uint8_t** pixel = pixels;
    const int64_t top = y_.InputOf(row, 0);
    const int64_t left = x_.InputOf(column, 0);
    constexpr int64_t kInputs = kSide + 2;
    const int64_t stride = image_.input.stride;
    const Interval inside =
        Interval{-left, x_.inputs - left}.Intersect({0, kInputs});
    for (int64_t y = top; y < top + kInputs; ++y, pixel += kInputs) {
      if (y_.OnImage(y) && inside.size() == kInputs) [[likely]] {
        const uint8_t* const first = image_.input.At(y * x_.inputs + left);
        for (int64_t x = 0; x < kInputs; ++x) pixel[x] = first + x * stride;
        continue;
      }
      std::fill_n(pixel, kInputs, conv_.padding.data());
      if (!y_.OnImage(y) || inside.size() <= 0) continue;
      const uint8_t* next =
          image_.input.At(y * x_.inputs + left + inside.first);
      for (int64_t x = inside.first; x < inside.end; ++x, next += stride)
        pixel[x] = next;
    }
    conv_.kernel.transform(pixels, conv_.input_type, channels, term_step,
                           terms);
  }

  // Last to first. An output beyond the square takes the place of its
  // neighbour, which is written after it.
  void ListOutputs(Interval rows, Interval columns, int64_t* end) const {
    // Copies, as the stores could alias the originals.
    const int64_t stride = image_.output.stride;
    const int64_t last = columns.size() - 1;
    for (int64_t y = rows.first; y < rows.first + kSide; ++y) {
      int64_t offset =
          (std::min(y, rows.end - 1) * x_.outputs + columns.first) * stride;
      for (int64_t x = 0; x < kSide; ++x) {
        *--end = offset;
        if (x < last) offset += stride;
      }
    }
  }

  const PackedConv& conv_;
  const Axis& y_;
  const Axis& x_;
  const ConvTask& task_;
  const ImageBuffers& image_;
  Scratch& scratch_;
  const int64_t words_;
  const Squares squares_;
};

}  // namespace

void RunWinogradConv(const PackedConv& conv, const ConvTiling& tiling,
                     std::span<const ImageBuffers> images, Team team) {
  RunTasks(conv, tiling, images, team, [&](auto&... task) {
    if (conv.kernel.square_side == 2)
      return WinogradTask<2>(conv, tiling, task...).Run();
    WinogradTask<4>(conv, tiling, task...).Run();
  });
}

}  // namespace qconv::cpu
