#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <span>
#include <string_view>

#include "base/integers.h"
#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/drivers/reductions.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "kernels/cpu/reductions/reductions.h"
#include "kernels/cpu/simd/vector_set.h"
#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {
namespace {

class ArgMaxDriver : public Driver {
 public:
  ArgMaxDriver(const ArgMax& layer, VectorSet vectors)
      : layer_(layer), kernels_(KernelsFor<ArgMaxKernels>(vectors)) {}

  std::string_view kernel_name() const override { return "arg_max"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    constexpr int64_t kTaskElements = 32 << 10;
    const ArgMax::Lines lines = layer_.LinesOf(geometry.input);
    const int64_t total = lines.outer * lines.inner;
    const int64_t step = RoundUp(CeilDiv(kTaskElements, lines.length), 16);
    const int64_t parts = CeilDiv(total, step);
    team.Run(std::ssize(images) * parts, [&](int64_t index, Scratch&) {
      const ImageBuffers& image = images[index / parts];
      if (image.Cancelled()) return;
      const int64_t first = index % parts * step;
      Search(lines, image, first, std::min(first + step, total));
    });
  }

 private:
  // Computes the outputs from `first` to `end`.
  void Search(const ArgMax::Lines& lines, const ImageBuffers& image,
              int64_t first, int64_t end) const {
    const auto [outer, length, inner] = lines;
    while (first < end) {
      const int64_t count = inner == 1
                                ? end - first
                                : std::min(end - first, inner - first % inner);
      const int64_t at = first / inner * length * inner + first % inner;
      kernels_.arg_max(
          {.layer = &layer_,
           .input = image.input.data + at * ElementBytes(layer_.type),
           .readable = outer * length * inner - at,
           .output =
               image.output.data + first * ElementBytes(layer_.index_type),
           .lines = count,
           .length = static_cast<int>(length),
           .step = inner});
      first += count;
    }
  }

  const ArgMax& layer_;
  const ArgMaxKernels kernels_;
};

}  // namespace

std::unique_ptr<Driver> MakeDriver(const ArgMax& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<ArgMaxDriver>(layer, kernels.vectors);
}

}  // namespace qconv::cpu
