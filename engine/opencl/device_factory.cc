#include "engine/opencl/device_factory.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/model/model.h"
#include "engine/opencl/execution/opencl_model.h"
#include "engine/opencl/execution/runtime.h"
#include "engine/opencl/execution/tuner.h"
#include "engine/opencl/opencl_device.h"
#include "engine/opencl/runtime/api.h"
#include "engine/opencl/runtime/command_queue.h"
#include "engine/opencl/runtime/platform.h"
#include "engine/tensor/limits.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {
namespace {

DeviceInfo Describe(const Runtime& runtime) {
  const Context& context = *runtime.context;
  const int capability = context.traits.nvidia_compute_capability;
  DeviceInfo info = {.id = runtime.id,
                     .name = context.name,
                     .instruction_set = capability > 0
                                            ? absl::StrCat("sm_", capability)
                                            : context.version,
                     .parallelism = context.traits.compute_units,
                     .is_accelerator = context.traits.is_gpu};
  for (const Variant& variant : runtime.variants)
    info.kernels.emplace_back(variant.name);
  return info;
}

class RuntimeDevice final : public OpenClDevice {
 public:
  explicit RuntimeDevice(std::unique_ptr<Runtime> runtime)
      : runtime_(std::move(runtime)),
        info_(Describe(*runtime_)),
        tuner_(*runtime_) {}

  const DeviceInfo& info() const override { return info_; }
  int concurrent_batches() const override { return kBatchQueues; }
  int64_t best_batch_size() const override {
    return info_.is_accelerator ? 128 : Device::best_batch_size();
  }
  int preparers() const override { return std::max(BuildThreads(), 2); }
  bool prepares_slowly() const override { return true; }
  void StopPreparing() override { runtime_->programs.Stop(); }
  int64_t kernel_fallbacks() const override {
    return runtime_->kernel_fallbacks;
  }
  absl::Status health() const override { return runtime_->health(); }

  absl::StatusOr<std::unique_ptr<OpenClModel>> PrepareOpenCl(
      std::shared_ptr<const Model> model, const Limits& limits) override {
    return PrepareModel(std::move(model), limits, *runtime_, tuner_);
  }

 private:
  const std::unique_ptr<Runtime> runtime_;
  const DeviceInfo info_;
  Tuner tuner_;
};

absl::StatusOr<std::unique_ptr<OpenClDevice>> CreateDevice(
    std::string id, std::unique_ptr<Context>& context,
    const OpenClOptions& options, std::span<const Variant> variants) {
  std::vector<std::unique_ptr<CommandQueue>> queues(kQueues);
  for (int index = 0; index < kQueues; ++index) {
    QCONV_ASSIGN_OR_RETURN(queues[index],
                           CommandQueue::Create(*context, index));
  }
  std::vector<Variant> usable;
  for (const Variant& variant : variants) {
    if (variant.runs_on(context->traits)) usable.push_back(variant);
  }
  return std::make_unique<RuntimeDevice>(
      std::make_unique<Runtime>(std::move(id), std::move(context),
                                std::move(queues), options, std::move(usable)));
}

}  // namespace

absl::StatusOr<std::vector<std::unique_ptr<OpenClDevice>>> CreateDevices(
    const OpenClOptions& options, const Api& api,
    std::span<const Variant> variants) {
  QCONV_ASSIGN_OR_RETURN(auto contexts, OpenContexts(api));
  std::vector<std::unique_ptr<OpenClDevice>> devices;
  absl::Status failure;
  for (std::unique_ptr<Context>& context : contexts) {
    auto device = CreateDevice(absl::StrCat("opencl:", devices.size()), context,
                               options, variants);
    if (device.ok()) {
      devices.push_back(*std::move(device));
    } else {
      failure = device.status();
      LOG(WARNING) << context->name << " does not open: " << failure.message();
    }
  }
  if (devices.empty()) return failure;
  return devices;
}

}  // namespace qconv::opencl
