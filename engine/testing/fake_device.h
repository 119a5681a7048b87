// A device that tests can watch, hold up and make fail.

#ifndef QCONV_ENGINE_TESTING_FAKE_DEVICE_H_
#define QCONV_ENGINE_TESTING_FAKE_DEVICE_H_

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/device.h"

namespace qconv {

// Copies each image's first input to its first output, whatever the model.
class FakeDevice : public Device {
 public:
  // The first byte of each image.
  using Batch = std::vector<int>;

  // A batch fails if one of its images begins with this byte.
  static constexpr uint8_t kPoison = 0xEE;
  // With this one, it runs out of memory.
  static constexpr uint8_t kTooLarge = 0xEF;
  static constexpr int64_t kPackedBytes = 1 << 20;

  explicit FakeDevice(std::string id = "cpu", int concurrent_batches = 1,
                      bool is_accelerator = false);

  const DeviceInfo& info() const override { return info_; }
  int concurrent_batches() const override { return concurrent_batches_; }
  int streams() const override { return streams_; }
  bool preempts() const override { return preempts_; }
  bool prepares_slowly() const override { return slow_; }
  absl::Status health() const override;
  absl::StatusOr<std::unique_ptr<PreparedModel>> Prepare(
      std::shared_ptr<const Model> model, const Limits& limits) override;

  void PoseAsSlowToPrepare() { slow_ = true; }
  void PoseAsPreempting() { preempts_ = true; }
  void PoseAsStreaming(int streams) { streams_ = streams; }

  // Between these two, Prepare and Execute start but do not return. Only a
  // batch whose images are all cancelled does.
  void Hold();
  void Release();

  // From now on Prepare and Execute return `failure`, unless it is OK. So does
  // health(), if it is UNAVAILABLE.
  void FailWith(absl::Status failure);

  // Lets the batches that begin with `byte` return, though it is held.
  void ReleaseOnly(int byte);

  // These wait until that many have started in all.
  void AwaitBatches(int count);
  void AwaitPrepares(int count);

  std::vector<Batch> batches() const;
  // Those among them that ran as streams.
  std::vector<Batch> streamed() const;
  int prepare_count() const;

 private:
  class Prepared;

  absl::StatusOr<std::string> Execute(const Plan& plan,
                                      std::span<const Image> images,
                                      bool as_stream);

  const DeviceInfo info_;
  const int concurrent_batches_;
  int streams_ = 1;
  bool slow_ = false;
  bool preempts_ = false;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool held_ = false;
  std::set<int> released_;
  absl::Status failure_;
  std::vector<Batch> batches_;
  std::vector<Batch> streamed_;
  int prepare_count_ = 0;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_TESTING_FAKE_DEVICE_H_
