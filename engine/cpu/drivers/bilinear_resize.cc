#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <string_view>

#include "base/integers.h"
#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/drivers/movement.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/cpu/movement/bilinear.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/sampling.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {
namespace {

class BilinearDriver : public Driver {
 public:
  BilinearDriver(const BilinearResize& layer, VectorSet vectors)
      : layer_(layer), kernels_(KernelsFor<BilinearKernels>(vectors)) {}

  std::string_view kernel_name() const override { return "resize_bilinear"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    const ImageShape& out = geometry.output;
    const int64_t runs =
        CeilDiv(out.width * out.channels, BilinearJob::kMaxElements);
    const int64_t blocks = CeilDiv(out.height, kRows) * runs;
    team.Run(std::ssize(images) * blocks, [&](int64_t index, Scratch&) {
      const ImageBuffers& image = images[index / blocks];
      if (image.Cancelled()) return;
      RunBlock(geometry, image, index % blocks / runs * kRows,
               index % runs * BilinearJob::kMaxElements);
    });
  }

 private:
  // Of a block. More would spread fewer input rows twice, but make fewer tasks.
  static constexpr int kRows = 32;

  // `first` counts the elements of an output row.
  void RunBlock(const Geometry& geometry, const ImageBuffers& image,
                int64_t top, int64_t first) const {
    const ImageShape& out = geometry.output;
    const int64_t row_elements = out.width * out.channels;
    const int64_t end =
        std::min(first + BilinearJob::kMaxElements, row_elements);
    const auto [down, across] = BlendingsOf(layer_, geometry);
    Neighbours rows[kRows];
    const int row_count =
        static_cast<int>(std::min<int64_t>(out.height - top, kRows));
    for (int y = 0; y < row_count; ++y) rows[y] = down.NeighboursOf(top + y);
    Neighbours columns[BilinearJob::kMaxElements];
    const int64_t left = first / out.channels;
    for (int64_t x = left; x * out.channels < end; ++x) {
      columns[x - left] = across.NeighboursOf(x);
    }
    const int64_t bytes = ElementBytes(layer_.type);
    kernels_.resize(
        {.layer = &layer_,
         .rounding = RoundingOf(layer_),
         .input = image.input.data,
         .input_shape = geometry.input,
         .output = image.output.data + (top * row_elements + first) * bytes,
         .output_step = row_elements * bytes,
         .rows = rows,
         .columns = columns,
         .row_count = row_count,
         .first_channel = static_cast<int>(first % out.channels),
         .elements = static_cast<int>(end - first)});
  }

  const BilinearResize& layer_;
  const BilinearKernels kernels_;
};

}  // namespace

std::unique_ptr<Driver> MakeDriver(const BilinearResize& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<BilinearDriver>(layer, kernels.vectors);
}

}  // namespace qconv::cpu
