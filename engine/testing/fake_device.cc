#include "engine/testing/fake_device.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <new>
#include <utility>

#include "absl/status/status.h"
#include "base/status_macros.h"
#include "engine/support/quota.h"

namespace qconv {

class FakeDevice::Prepared : public PreparedModel {
 public:
  explicit Prepared(FakeDevice& device) : device_(device) {}

  int64_t size_bytes() const override { return kPackedBytes; }

  absl::StatusOr<std::string> Execute(const Plan& plan,
                                      std::span<const Image> images) override {
    return device_.Execute(plan, images, /*as_stream=*/false);
  }

  bool SuitsStreams(const Plan& /*plan*/) const override { return true; }

  absl::StatusOr<std::string> ExecuteAsStream(
      const Plan& plan, std::span<const Image> images) override {
    return device_.Execute(plan, images, /*as_stream=*/true);
  }

 private:
  FakeDevice& device_;
};

FakeDevice::FakeDevice(std::string id, int concurrent_batches,
                       bool is_accelerator)
    : info_{.id = std::move(id),
            .name = "fake",
            .kernels = {"copy"},
            .is_accelerator = is_accelerator},
      concurrent_batches_(concurrent_batches) {}

absl::Status FakeDevice::health() const {
  const std::lock_guard lock(mutex_);
  return absl::IsUnavailable(failure_) ? failure_ : absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<PreparedModel>> FakeDevice::Prepare(
    std::shared_ptr<const Model> /*model*/, const Limits& limits) {
  if (limits.memory != nullptr)
    QCONV_RETURN_IF_ERROR(limits.memory->Grow(kPackedBytes));
  std::unique_lock lock(mutex_);
  ++prepare_count_;
  changed_.notify_all();
  changed_.wait(lock, [this] { return !held_; });
  if (!failure_.ok()) return failure_;
  return std::make_unique<Prepared>(*this);
}

absl::StatusOr<std::string> FakeDevice::Execute(const Plan& plan,
                                                std::span<const Image> images,
                                                bool as_stream) {
  Batch batch;
  for (const Image& image : images) batch.push_back(image.inputs[0][0]);
  const auto cancelled = [](const Image& image) {
    return image.cancelled != nullptr && image.cancelled->load();
  };
  {
    std::unique_lock lock(mutex_);
    batches_.push_back(batch);
    if (as_stream) streamed_.push_back(batch);
    changed_.notify_all();
    // A cancellation comes with no notification.
    while (held_ && !std::ranges::all_of(images, cancelled) &&
           !released_.contains(batch.front())) {
      changed_.wait_for(lock, std::chrono::milliseconds(1));
    }
    if (!failure_.ok()) return failure_;
  }
  if (std::ranges::count(batch, kTooLarge) > 0) throw std::bad_alloc();
  if (std::ranges::count(batch, kPoison) > 0) {
    return absl::InternalError("poisoned");
  }
  const int64_t size = std::ranges::min(plan.image_bytes);
  for (const Image& image : images) {
    if (!cancelled(image)) std::copy_n(image.inputs[0], size, image.outputs[0]);
  }
  return "copy";
}

void FakeDevice::Hold() {
  const std::lock_guard lock(mutex_);
  held_ = true;
}

void FakeDevice::Release() {
  const std::lock_guard lock(mutex_);
  held_ = false;
  changed_.notify_all();
}

void FakeDevice::ReleaseOnly(int byte) {
  const std::lock_guard lock(mutex_);
  released_.insert(byte);
  changed_.notify_all();
}

void FakeDevice::FailWith(absl::Status failure) {
  const std::lock_guard lock(mutex_);
  failure_ = std::move(failure);
}

void FakeDevice::AwaitPrepares(int count) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return prepare_count_ >= count; });
}

void FakeDevice::AwaitBatches(int count) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return std::ssize(batches_) >= count; });
}

std::vector<FakeDevice::Batch> FakeDevice::batches() const {
  const std::lock_guard lock(mutex_);
  return batches_;
}

std::vector<FakeDevice::Batch> FakeDevice::streamed() const {
  const std::lock_guard lock(mutex_);
  return streamed_;
}

int FakeDevice::prepare_count() const {
  const std::lock_guard lock(mutex_);
  return prepare_count_;
}

}  // namespace qconv
