#include "engine/cpu/drivers/driver.h"

#include <iterator>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "base/status_macros.h"
#include "engine/cpu/drivers/conversions.h"
#include "engine/cpu/drivers/convolution.h"
#include "engine/cpu/drivers/detection.h"
#include "engine/cpu/drivers/dynamic.h"
#include "engine/cpu/drivers/elementwise.h"
#include "engine/cpu/drivers/movement.h"
#include "engine/cpu/drivers/reductions.h"
#include "engine/support/quota.h"
#include "kernels/cpu/conv/pack.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {
namespace {

class ReferenceDriver : public Driver {
 public:
  explicit ReferenceDriver(const Layer& layer) : layer_(layer) {}

  std::string_view kernel_name() const override { return "reference"; }

  void Run(const Geometry& geometry, std::span<const ImageBuffers> images,
           Team team) const override {
    team.Run(std::ssize(images), [&](int64_t i, Scratch&) {
      const ImageBuffers& image = images[i];
      if (image.Cancelled()) return;
      std::vector<const uint8_t*> inputs = {image.input.data};
      for (const InputPixels& other : image.other_inputs)
        inputs.push_back(other.data);
      reference::Run(layer_, geometry, inputs, image.output.data, image.index);
    });
  }

 private:
  const Layer& layer_;
};

}  // namespace

std::unique_ptr<Driver> MakeReferenceDriver(const Layer& layer) {
  return std::make_unique<ReferenceDriver>(layer);
}

absl::StatusOr<std::unique_ptr<Driver>> Driver::Create(const Layer& layer,
                                                       const KernelSet& kernels,
                                                       const Limits& limits) {
  absl::Status counted;
  const auto fits = [&](int64_t bytes) {
    if (bytes > limits.model_bytes) return false;
    if (limits.memory != nullptr) counted = limits.memory->Grow(bytes);
    return counted.ok();
  };
  return std::visit(
      [&]<typename Kind>(
          const Kind& kind) -> absl::StatusOr<std::unique_ptr<Driver>> {
        if constexpr (Convolution<Kind>) {
          std::optional<PackedConv> packed = Pack(kind, kernels, fits);
          QCONV_RETURN_IF_ERROR(counted);
          if (!packed.has_value()) {
            return absl::ResourceExhaustedError(
                "weights: packed for the CPU, the model would pass "
                "max_model_bytes");
          }
          const int64_t spare_bytes = limits.model_bytes - packed->SizeBytes();
          return std::make_unique<ConvDriver>(layer, *std::move(packed),
                                              kernels, spare_bytes);
        } else if constexpr (requires { MakeDriver(kind, kernels); }) {
          return MakeDriver(kind, kernels);
        } else {
          return MakeReferenceDriver(layer);
        }
      },
      layer);
}

}  // namespace qconv::cpu
