#include "engine/cpu/cpu_device.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/integers.h"
#include "base/text.h"
#include "engine/cpu/cpu_model.h"
#include "engine/cpu/threads/lanes.h"
#include "engine/cpu/threads/processor.h"
#include "kernels/cpu/isa/instruction_sets.h"

namespace qconv {
namespace {

constexpr int kMaxThreads = 1024;

class CpuDevice : public Device {
 public:
  CpuDevice(const cpu::InstructionSet& instruction_set, int threads)
      : kernels_(instruction_set.kernels),
        info_{.id = "cpu",
              .name = cpu::ProcessorName(),
              .instruction_set = std::string(instruction_set.name),
              .parallelism = threads,
              .kernels = cpu::KernelNames(kernels_)},
        lanes_(threads) {}

  const DeviceInfo& info() const override { return info_; }

  int streams() const override { return info_.parallelism; }
  bool preempts() const override { return true; }

  // Under load each thread takes whole images. Some threads are slower, such as
  // two that share a core, and at the end of a batch the others wait for them.
  int64_t best_batch_size() const override {
    constexpr int64_t kImagesPerThread = 6;
    return std::max(RoundUp(Device::best_batch_size(), info_.parallelism),
                    kImagesPerThread * info_.parallelism);
  }

  absl::StatusOr<std::unique_ptr<PreparedModel>> Prepare(
      std::shared_ptr<const Model> model, const Limits& limits) override {
    return cpu::PrepareCpuModel(std::move(model), kernels_, limits, lanes_);
  }

 private:
  const cpu::KernelSet& kernels_;
  const DeviceInfo info_;
  cpu::Lanes lanes_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> CreateCpuDevice(
    const CpuOptions& options) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    return absl::InvalidArgumentError(absl::StrCat(
        "threads: got ", options.threads, ", expected 0 to ", kMaxThreads));
  }
  const int threads =
      options.threads > 0 ? options.threads : cpu::UsableCores();
  std::vector<std::string> supported;
  for (const cpu::InstructionSet& set : cpu::InstructionSets()) {
    if (!set.supported) continue;
    if (options.instruction_set.empty() ||
        options.instruction_set == set.name) {
      return std::make_unique<CpuDevice>(set, threads);
    }
    supported.emplace_back(set.name);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("instruction_set: got ", Quoted(options.instruction_set),
                   ", expected one that this processor has: ",
                   absl::StrJoin(supported, ", ")));
}

std::vector<std::string> CpuInstructionSets() {
  std::vector<std::string> names;
  for (const cpu::InstructionSet& set : cpu::InstructionSets()) {
    names.emplace_back(set.name);
  }
  return names;
}

bool CpuSupports(const std::string& instruction_set) {
  return std::ranges::any_of(
      cpu::InstructionSets(), [&](const cpu::InstructionSet& set) {
        return set.supported && set.name == instruction_set;
      });
}

}  // namespace qconv
