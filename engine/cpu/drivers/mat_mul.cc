#include <algorithm>
#include <array>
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

class MatMulDriver : public Driver {
 public:
  MatMulDriver(const MatMul& layer, VectorSet vectors)
      : layer_(layer), kernels_(KernelsFor<MatMulKernels>(vectors)) {
    const Requantization& stage = layer.requantization;
    if (!stage.scales.empty()) scales_.fill(stage.scales.front());
    if (!stage.multipliers.empty()) {
      multipliers_.fill(stage.multipliers.front());
      right_shifts_.fill(-stage.shifts.front());
    }
    epilogue_ = {.output_type = stage.output_type,
                 .rounding = stage.rounding,
                 .range = stage.range,
                 .scales = scales_.data(),
                 .multipliers = multipliers_.data(),
                 .right_shifts = right_shifts_.data()};
  }

  std::string_view kernel_name() const override { return "mat_mul"; }

  void Run(const Geometry& /*geometry*/, std::span<const ImageBuffers> images,
           Team team) const override {
    const int64_t blocks = CeilDiv(layer_.rows, MatMulJob::kMaxRows);
    const int64_t parts = layer_.count * blocks;
    const auto [a_type, b_type] = layer_.input_types;
    team.Run(std::ssize(images) * parts, [&](int64_t index, Scratch&) {
      const ImageBuffers& image = images[index / parts];
      if (image.Cancelled()) return;
      const int64_t matrix = index % parts / blocks;
      const int64_t own_row = index % blocks * MatMulJob::kMaxRows;
      const int64_t row = matrix * layer_.rows + own_row;
      kernels_.multiply(
          {.layer = &layer_,
           .epilogue = Is8Bit(a_type) ? &epilogue_ : nullptr,
           .a = image.input.data + row * PixelBytes(a_type, layer_.depth),
           .b = image.other_inputs[0].data +
                matrix * layer_.depth * PixelBytes(b_type, layer_.columns),
           .output = image.output.data +
                     row * PixelBytes(epilogue_.output_type, layer_.columns),
           .rows = static_cast<int>(
               std::min<int64_t>(layer_.rows - own_row, MatMulJob::kMaxRows))});
    });
  }

 private:
  const MatMul& layer_;
  const MatMulKernels kernels_;
  std::array<float, kMaxBlockChannels> scales_ = {};
  std::array<int32_t, kMaxBlockChannels> multipliers_ = {};
  std::array<int32_t, kMaxBlockChannels> right_shifts_ = {};
  Epilogue epilogue_;
};

}  // namespace

std::unique_ptr<Driver> MakeDriver(const MatMul& layer,
                                   const KernelSet& kernels) {
  return std::make_unique<MatMulDriver>(layer, kernels.vectors);
}

}  // namespace qconv::cpu
