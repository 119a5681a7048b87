#include "kernels/opencl/portable/plain_lowering.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

namespace qconv::opencl::portable {
namespace {

// An H200 starts 1.5 work groups in a nanosecond. With kWorkItems each, that
// is the limit of a kernel that only moves memory.
constexpr int kLargeGroupItems = 256;

class PlainLowering : public LayerLowering {
 public:
  PlainLowering(PlainKernel kernel, const DeviceTraits& device)
      : kernel_(std::move(kernel)),
        keeps_denormals_(device.keeps_denormals),
        has_large_groups_(kernel_.allows_large_groups &&
                          device.nvidia_compute_capability > 0) {
    kernel_.defines.push_back(
        {"WORK_ITEMS", has_large_groups_ ? kLargeGroupItems : kWorkItems});
    if (kernel_.needs == Needs::kDoubles) {
      kernel_.preamble += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
    }
  }

  int Claim(std::span<const Follower> followers) override {
    return kernel_.claim ? kernel_.claim(followers, kernel_) : 0;
  }

  int64_t constant_bytes() const override {
    int64_t bytes = 0;
    for (const auto constant : kernel_.constants)
      bytes += std::ssize(constant) + kTensorSlackBytes;
    for (const auto& table : kernel_.tables) bytes += std::ssize(table);
    return bytes;
  }

  std::vector<std::vector<uint8_t>> Constants() const override {
    std::vector<std::vector<uint8_t>> constants;
    for (const auto constant : kernel_.constants) {
      constants.push_back(BytesOf(constant));
      constants.back().resize(constant.size() + kTensorSlackBytes);
    }
    std::ranges::copy(kernel_.tables, std::back_inserter(constants));
    return constants;
  }

  std::string KernelName(int /*tile*/) const override {
    return std::string(kernel_.name);
  }

  ProgramSource Source(int /*tile*/) const override {
    std::vector<std::string_view> files = kernel_.files;
    files.insert(files.begin(), kernel_.preamble);
    ProgramSource source;
    source.text = ProgramText(keeps_denormals_, kernel_.defines, files);
    return source;
  }

  Launch LaunchFor(int /*tile*/, const Geometry& geometry,
                   int64_t batch) const override {
    Launch launch = kernel_.launch(geometry, batch);
    if (!has_large_groups_) return launch;
    return LinearLaunch(static_cast<int64_t>(launch.global[0]),
                        kLargeGroupItems,
                        {launch.scalars.begin(), launch.scalars.end()});
  }

 private:
  PlainKernel kernel_;
  bool keeps_denormals_;
  bool has_large_groups_;
};

}  // namespace

bool Has(const DeviceTraits& device, Needs needs) {
  if (needs == Needs::kNothing) return true;
  return device.keeps_denormals && device.divides_exactly &&
         (needs == Needs::kExactFloats ||
          std::ranges::count(device.extensions, "cl_khr_fp64") > 0);
}

std::unique_ptr<Lowering> LowerPlain(PlainKernel kernel,
                                     const DeviceTraits& device) {
  if (!Has(device, kernel.needs)) return nullptr;
  return std::make_unique<PlainLowering>(std::move(kernel), device);
}

}  // namespace qconv::opencl::portable
