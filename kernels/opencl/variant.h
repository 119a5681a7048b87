// The contract between the OpenCL engine and its kernels. Nothing on this side
// calls OpenCL: a variant only says what to build, upload and launch.
//
// Every kernel is named `run`, and its arguments are, in order:
//   1. the operation's inputs, the other inputs of each follower that it has
//      claimed, the inputs that those keep, and then the last one's output;
//   2. if Lowering::takes_image_indices, each image's Image::index, as ints;
//   3. Lowering::Constants();
//   4. Launch::scalars, as ints.
//
// A tensor is the batch's images one after another with no gap, each as
// kernels/layers/conv.h describes. It starts on a multiple of 256 bytes, is
// smaller than 2^31 bytes, and may be read for kTensorSlackBytes past its end.

#ifndef QCONV_KERNELS_OPENCL_VARIANT_H_
#define QCONV_KERNELS_OPENCL_VARIANT_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kernels/layers/any_layer.h"
#include "kernels/layers/types.h"

namespace qconv::opencl {

inline constexpr int kTensorSlackBytes = 64;

inline int64_t ImageBytes(DataType type, const ImageShape& image) {
  return image.pixels() * PixelBytes(type, image.channels);
}

// What a device says of itself. A variant that relies on any of it still has to
// match the reference before it serves.
struct DeviceTraits {
  bool is_gpu = false;
  int compute_units = 1;
  int max_work_group_size = 1;
  // Whether CL_DEVICE_SINGLE_FP_CONFIG has CL_FP_DENORM. If not, kernels
  // compute denormal results in integers, which is as exact and slower.
  bool keeps_denormals = false;
  // Whether it also has CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT. Programs are then
  // built with that, and with EXACT_DIVISION defined.
  bool divides_exactly = false;
  std::vector<std::string> extensions;
  // 10 * major + minor on NVIDIA, such as 90 for Hopper. Otherwise 0.
  int nvidia_compute_capability = 0;
};

struct ProgramSource {
  // Complete, with its defines. It depends on the layer but never on the size
  // of an image or a batch.
  std::string text;
  std::string build_options;
  // No build option reaches NVIDIA's sm_90a, so its instructions are written as
  // PTX comments that begin with kSm90aMark. The engine then takes the built
  // PTX, sets its .target to sm_90a, removes the marks and loads the result.
  bool needs_sm90a = false;
};
inline constexpr std::string_view kSm90aMark = "//sm_90a ";

struct Launch {
  // In work items, a multiple of `local`.
  std::array<size_t, 3> global = {1, 1, 1};
  // Zeros leave it to the driver.
  std::array<size_t, 3> local = {0, 0, 0};
  std::vector<int32_t> scalars;
};

// A layer that reads the one before it.
struct Follower {
  const Layer* layer = nullptr;
  // Which of its inputs is the output of the layer before it.
  int own_input = 0;
  // Whether that input is also needed elsewhere, so that a kernel has to store
  // it. Only a variant that makes blocks is offered such a follower, unless
  // that is a Binarize.
  bool keeps_input = false;
};

// The first of `followers`, if it is a `Kind` that alone needs its input.
template <typename Kind>
const Kind* FirstAs(std::span<const Follower> followers) {
  return followers.empty() || followers[0].keeps_input
             ? nullptr
             : std::get_if<Kind>(followers[0].layer);
}

// The layers of `followers`, up to the first whose input has to be stored.
inline std::vector<const Layer*> SoleReaders(
    std::span<const Follower> followers) {
  std::vector<const Layer*> layers;
  for (const Follower& follower : followers) {
    if (follower.keeps_input) break;
    layers.push_back(follower.layer);
  }
  return layers;
}

// One layer by one variant. Its tiles are programs that take the same constants
// and give the same result. The layers must outlive it.
class Lowering {
 public:
  virtual ~Lowering() = default;

  // Offers the layers that follow its own, and returns how many of them, from
  // the first, its kernels will compute too. It comes before any other call.
  // That of a block may return kDeclined.
  static constexpr int kDeclined = -1;
  virtual int Claim(std::span<const Follower> /*followers*/) { return 0; }

  // About the size of Constants(), known before they are made.
  virtual int64_t constant_bytes() const = 0;
  // Packed weights and tables. None is empty.
  virtual std::vector<std::vector<uint8_t>> Constants() const = 0;
  // Whether it is written for the device's own instructions.
  virtual bool is_tuned_for_device() const { return false; }

  // Of a block: whether it is faster than its steps at this size.
  virtual bool Suits(std::span<const Geometry> /*geometries*/,
                     int64_t /*batch*/) const {
    return true;
  }

  virtual bool takes_image_indices() const { return false; }

  // The tiles are numbered from 0. A tuner may try them all.
  virtual int tile_count() const { return 1; }
  // The first so many are those that ChooseTile returns, and are built with the
  // model.
  virtual int default_tile_count() const { return 1; }
  virtual int ChooseTile(const Geometry& /*geometry*/,
                         int64_t /*batch*/) const {
    return 0;
  }

  // For Stats::kernel, and for remembering a tuner's choice.
  virtual std::string KernelName(int tile) const = 0;
  virtual ProgramSource Source(int tile) const = 0;
  // `geometries` are those of its layer and of the followers that it claimed.
  virtual Launch LaunchOfRun(int tile, std::span<const Geometry> geometries,
                             int64_t batch) const = 0;
};

// A Lowering whose followers, if any, keep each pixel in its place.
class LayerLowering : public Lowering {
 public:
  virtual Launch LaunchFor(int tile, const Geometry& geometry,
                           int64_t batch) const = 0;
  Launch LaunchOfRun(int tile, std::span<const Geometry> geometries,
                     int64_t batch) const final {
    return LaunchFor(tile, geometries.front(), batch);
  }
};

// A family of kernels.
struct Variant {
  std::string_view name;
  bool (*runs_on)(const DeviceTraits& device) = nullptr;
  // Null if it does not take `layer`.
  std::unique_ptr<Lowering> (*lower)(const Layer& layer,
                                     const DeviceTraits& device) = nullptr;
  // Whether it leans on a vendor's instructions or an extension. If so, each of
  // its programs is checked against the reference before it serves.
  bool needs_self_check = false;
  // Whether its lowerings claim what other variants make one or more steps of.
  // Such a block runs in their place at the sizes that it Suits, unless they
  // are chained.
  bool makes_blocks = false;
};

}  // namespace qconv::opencl

#endif  // QCONV_KERNELS_OPENCL_VARIANT_H_
