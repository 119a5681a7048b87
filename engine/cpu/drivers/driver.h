// One operation of a model, ready to run on the CPU.

#ifndef QCONV_ENGINE_CPU_DRIVERS_DRIVER_H_
#define QCONV_ENGINE_CPU_DRIVERS_DRIVER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/cpu/image_buffers.h"
#include "engine/cpu/threads/workers.h"
#include "engine/model/views.h"
#include "engine/tensor/limits.h"
#include "kernels/cpu/conv/microkernel.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/types.h"
#include "kernels/reference/reference.h"

namespace qconv::cpu {

// Whether an operation can compute one Stripe of its output, and what it then
// reads. Each is a promise of more than the one before.
enum class Striping {
  kNone,
  kReadsAnyRows,
  // Only that stripe of each input. It may also broadcast an input of a single
  // row, as no stripe writes such a one.
  kReadsOwnRows,
};

class Driver {
 public:
  // The layer's own driver, or its reference if it has none. What it packs must
  // fit `limits.model_bytes`. `layer` must outlive the driver.
  static absl::StatusOr<std::unique_ptr<Driver>> Create(
      const Layer& layer, const KernelSet& kernels, const Limits& limits);

  virtual ~Driver() = default;

  virtual std::string_view kernel_name() const = 0;
  // The kernel that serves this call, where there are several.
  virtual std::string_view KernelFor(const Geometry& /*geometry*/,
                                     int64_t /*images*/,
                                     int /*threads*/) const {
    return kernel_name();
  }
  // The memory that it holds.
  virtual int64_t size_bytes() const { return 0; }
  virtual ViewSupport view_support() const { return {}; }
  // For one of so many `stripes`. It is kNone where they would be slower.
  virtual Striping StripingFor(const Geometry& /*geometry*/,
                               int /*stripes*/) const {
    return Striping::kNone;
  }
  // Null unless it can follow a convolution.
  virtual const Follower* AsFollower() const { return nullptr; }

  virtual void Run(const Geometry& geometry,
                   std::span<const ImageBuffers> images, Team team) const = 0;
};

// The base of a driver that computes each pixel from that pixel of its inputs,
// by ForEachPixelRange.
class PixelwiseDriver : public Driver {
 public:
  Striping StripingFor(const Geometry& /*geometry*/,
                       int /*stripes*/) const override {
    return Striping::kReadsOwnRows;
  }
};

// Runs `layer` on the reference, an image to a thread.
std::unique_ptr<Driver> MakeReferenceDriver(const Layer& layer);

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_DRIVERS_DRIVER_H_
