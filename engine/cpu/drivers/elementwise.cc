#include "engine/cpu/drivers/elementwise.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "engine/cpu/conv/axis.h"
#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/drivers/pixel_ranges.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "engine/model/views.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/elementwise/kernels.h"
#include "kernels/cpu/movement/blocks.h"
#include "kernels/cpu/simd/vector.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/elementwise.h"
#include "kernels/layers/types.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {
namespace {

// A broadcast operand is spread over so many bytes at a time, so that kernels
// run flat across pixels however few the channels are.
constexpr int64_t kSpreadBytes = 4096;

// Repeats the first `filled` bytes of `data` until there are `size`.
void Repeat(uint8_t* data, int64_t filled, int64_t size) {
  for (; filled < size; filled *= 2) {
    std::memcpy(data + filled, data, std::min(filled, size - filled));
  }
}

// Shows an operand as if it had the output's shape.
class Spreader {
 public:
  Spreader(const uint8_t* data, const ImageShape& shape,
           const ImageShape& output, int element_bytes)
      : data_(data),
        shape_(shape),
        output_(output),
        element_bytes_(element_bytes) {}

  // For at most kSpreadBytes: whole pixels, or part of one. No call asks for
  // more than the first.
  const uint8_t* Read(Interval pixels, Interval channels) {
    const bool has_channels = shape_.channels == output_.channels;
    if (shape_ == output_ || (has_channels && pixels.size() == 1)) {
      return PixelAt(pixels.first) + channels.first * element_bytes_;
    }
    const bool pixels_alike = shape_.pixels() == 1;
    if (pixels_alike && std::exchange(filled_, true)) return spread_;
    const int64_t bytes = channels.size() * element_bytes_;
    const int64_t distinct = pixels_alike ? 1 : pixels.size();
    for (int64_t i = 0; i < distinct; ++i) {
      const uint8_t* const pixel = PixelAt(pixels.first + i);
      if (has_channels) {
        std::memcpy(spread_ + i * bytes, pixel, bytes);
      } else {
        Fill(pixel, bytes, spread_ + i * bytes);
      }
    }
    Repeat(spread_, distinct * bytes, pixels.size() * bytes);
    return spread_;
  }

 private:
  using Words = Vector<uint32_t, 4>;

  // Repeats one element in whole vectors, so it may write past `bytes`.
  void Fill(const uint8_t* element, int64_t bytes, uint8_t* spread) const {
    const uint32_t word = element_bytes_ == 1 ? *element * 0x01010101U
                          : element_bytes_ == 2
                              ? Load<uint16_t>(element) * 0x10001U
                              : Load<uint32_t>(element);
    for (int64_t i = 0; i < bytes; i += sizeof(Words))
      Store(Splat<Words>(word), spread + i);
  }

  // What meets a `pixel` of the output.
  const uint8_t* PixelAt(int64_t pixel) const {
    if (shape_.width != output_.width) {
      pixel = shape_.height == 1 ? 0 : pixel / output_.width;
    } else if (shape_.height != output_.height) {
      pixel %= output_.width;
    }
    return data_ + pixel * shape_.channels * element_bytes_;
  }

  const uint8_t* const data_;
  const ImageShape shape_;
  const ImageShape output_;
  const int element_bytes_;
  bool filled_ = false;
  alignas(64) uint8_t spread_[kSpreadBytes + sizeof(Words)];
};

// Calls `kernel` for `runs` of bytes. Short ones are first put end to end: each
// would fill only part of a vector, and wait for the store of the one before.
template <typename Kernel>
void RunPacked(ElementRuns runs, Kernel kernel) {
  constexpr int64_t kVectorBytes = 64;
  constexpr int64_t kPackedBytes = 2048;
  if (runs.rows == 1 || runs.count >= kVectorBytes) return kernel(runs);
  alignas(kVectorBytes) uint8_t a[kPackedBytes];
  alignas(kVectorBytes) uint8_t b[kPackedBytes];
  const int64_t bytes = runs.count;
  const bool reads_b = runs.b != runs.a || runs.b_step != runs.a_step;
  for (int64_t row = 0; row < runs.rows; row += kPackedBytes / bytes) {
    const int64_t rows = std::min(runs.rows - row, kPackedBytes / bytes);
    CopyRuns(rows, bytes, runs.a + row * runs.a_step, runs.a_step, a, bytes);
    if (reads_b)
      CopyRuns(rows, bytes, runs.b + row * runs.b_step, runs.b_step, b, bytes);
    kernel({.a = a, .b = reads_b ? b : a, .output = a, .count = rows * bytes});
    CopyRuns(rows, bytes, a, bytes, runs.output + row * runs.output_step,
             runs.output_step);
  }
}

// A driver that can run on any piece of an image, unless it broadcasts.
class PieceDriver : public PixelwiseDriver, public Follower {
 public:
  ViewSupport view_support() const override { return {true, true}; }
  // A follower writes over the convolution's output.
  const Follower* AsFollower() const override {
    return input_bytes_ == output_bytes_ ? this : nullptr;
  }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    ForEachPixelRange(geometry.output, images, team,
                      [&](const ImageBuffers& image, Interval pixels) {
                        RunPiece(image, {pixels.first, pixels.size(), 0,
                                         geometry.output.channels});
                      });
  }

 protected:
  PieceDriver(DataType input_type, DataType output_type, VectorSet vectors)
      : kernels_(KernelsFor<ElementKernels>(vectors)),
        input_bytes_(ElementBytes(input_type)),
        output_bytes_(ElementBytes(output_type)) {}

  ElementRuns RunsOf(InputPixels a, InputPixels b, OutputPixels output,
                     const Piece& piece) const {
    const int64_t skipped = piece.first_channel * input_bytes_;
    ElementRuns runs = {.a = a.At(piece.first_pixel) + skipped,
                        .b = b.At(piece.first_pixel) + skipped,
                        .output = output.At(piece.first_pixel) +
                                  piece.first_channel * output_bytes_,
                        .count = piece.channels,
                        .rows = piece.pixels,
                        .a_step = a.stride,
                        .b_step = b.stride,
                        .output_step = output.stride};
    // Whole pixels that lie end to end are one run.
    if (a.stride == piece.channels * input_bytes_ && b.stride == a.stride &&
        output.stride == piece.channels * output_bytes_) {
      runs.count *= std::exchange(runs.rows, 1);
    }
    return runs;
  }

  const ElementKernels kernels_;

 private:
  const int input_bytes_;
  const int output_bytes_;
};

class PairDriver : public PieceDriver {
 public:
  PairDriver(const Elementwise& layer, VectorSet vectors)
      : PieceDriver(layer.type, layer.type, vectors), layer_(layer) {}

  std::string_view kernel_name() const override { return "elementwise"; }
  ViewSupport view_support() const override {
    return {!layer_.broadcasts(), !layer_.broadcasts()};
  }
  const Follower* AsFollower() const override {
    return layer_.broadcasts() ? nullptr : this;
  }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const ImageShape& other = layer_.constant.empty() ? geometry.other_inputs[0]
                                                      : layer_.stated_shapes[1];
    if (geometry.input == other)
      return PieceDriver::Run(geometry, images, team);
    ForEachPixelRange(geometry.output, images, team,
                      [&](const ImageBuffers& image, Interval pixels) {
                        RunBroadcast(geometry, other, image, pixels);
                      });
  }

  void RunPiece(const ImageBuffers& image, const Piece& piece) const override {
    const ElementRuns runs =
        RunsOf(image.input, OtherOperand(image), image.output, piece);
    if (!Is8Bit(layer_.type)) return Combine(runs);
    RunPacked(runs, [&](ElementRuns packed) { Combine(packed); });
  }

 private:
  InputPixels OtherOperand(const ImageBuffers& image) const {
    if (layer_.constant.empty()) return image.other_inputs[0];
    return InputPixels{
        layer_.constant.data(),
        PixelBytes(layer_.type, layer_.stated_shapes[1].channels)}
        .From(image.skipped_pixels);
  }

  // `runs.a` is from the first input.
  void Combine(ElementRuns runs) const {
    if (layer_.swapped) {
      std::swap(runs.a, runs.b);
      std::swap(runs.a_step, runs.b_step);
    }
    kernels_.combine(layer_, runs);
  }

  void RunBroadcast(const Geometry& geometry, const ImageShape& other_shape,
                    const ImageBuffers& image, Interval all_pixels) const {
    const ImageShape& shape = geometry.output;
    const int element_bytes = ElementBytes(layer_.type);
    Spreader input(image.input.data, geometry.input, shape, element_bytes);
    Spreader other(OtherOperand(image).data, other_shape, shape, element_bytes);
    const int64_t elements = kSpreadBytes / element_bytes;
    const int64_t pixel_step = std::max<int64_t>(elements / shape.channels, 1);
    for (int64_t p = all_pixels.first; p < all_pixels.end; p += pixel_step) {
      const Interval pixels = all_pixels.Intersect({p, p + pixel_step});
      for (int64_t c = 0; c < shape.channels; c += elements) {
        const Interval channels = {c, std::min(c + elements, shape.channels)};
        Combine({.a = input.Read(pixels, channels),
                 .b = other.Read(pixels, channels),
                 .output = image.output.data +
                           (p * shape.channels + c) * element_bytes,
                 .count = pixels.size() * channels.size()});
      }
    }
  }

  const Elementwise& layer_;
};

class LookupDriver : public PieceDriver {
 public:
  LookupDriver(const Lookup& layer, VectorSet vectors)
      : PieceDriver(layer.input_type, layer.output_type, vectors),
        layer_(layer) {}

  std::string_view kernel_name() const override { return "lookup"; }

  void RunPiece(const ImageBuffers& image, const Piece& piece) const override {
    RunPacked(RunsOf(image.input, image.input, image.output, piece),
              [&](ElementRuns packed) { kernels_.look_up(layer_, packed); });
  }

 private:
  const Lookup& layer_;
};

class UnaryDriver : public PieceDriver {
 public:
  UnaryDriver(const Unary& layer, VectorSet vectors)
      : PieceDriver(layer.input_type, layer.output_type, vectors),
        layer_(layer) {}

  std::string_view kernel_name() const override { return "unary"; }

  void RunPiece(const ImageBuffers& image, const Piece& piece) const override {
    kernels_.apply(layer_,
                   RunsOf(image.input, image.input, image.output, piece));
  }

 private:
  const Unary& layer_;
};

class CastDriver : public PieceDriver {
 public:
  CastDriver(const Cast& layer, VectorSet vectors)
      : PieceDriver(layer.input_type, layer.output_type, vectors),
        layer_(layer) {}

  std::string_view kernel_name() const override { return "cast"; }

  void RunPiece(const ImageBuffers& image, const Piece& piece) const override {
    kernels_.cast(layer_,
                  RunsOf(image.input, image.input, image.output, piece));
  }

 private:
  const Cast& layer_;
};

}  // namespace

std::unique_ptr<Driver> MakeDriver(const Elementwise& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<PairDriver>(layer, kernels.vectors);
}

std::unique_ptr<Driver> MakeDriver(const Lookup& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<LookupDriver>(layer, kernels.vectors);
}

std::unique_ptr<Driver> MakeDriver(const Unary& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<UnaryDriver>(layer, kernels.vectors);
}

std::unique_ptr<Driver> MakeDriver(const Cast& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<CastDriver>(layer, kernels.vectors);
}

}  // namespace qconv::cpu
