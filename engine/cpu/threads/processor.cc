#include "engine/cpu/threads/processor.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "absl/strings/ascii.h"
#include "base/cgroup.h"

namespace qconv::cpu {
namespace {

// "max" and -1, which mean no quota, fail the checks.
std::optional<double> QuotaIn(const std::filesystem::path& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

}  // namespace

std::string ProcessorName() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) {
      return std::string(absl::StripAsciiWhitespace(
          std::string_view(line).substr(line.find(':') + 1)));
    }
  }
  return "CPU";
}

std::optional<double> CgroupCpuQuota(const std::filesystem::path& root) {
  std::optional<double> tightest;
  for (const std::filesystem::path& folder : CgroupFolders(root)) {
    if (const std::optional<double> quota = QuotaIn(folder)) {
      tightest = std::min(*quota, tightest.value_or(*quota));
    }
  }
  return tightest;
}

int UsableCores() {
  cpu_set_t mask;
  // The call fails only where there are more cores than the mask has bits.
  const double cores = sched_getaffinity(0, sizeof(mask), &mask) == 0
                           ? CPU_COUNT(&mask)
                           : std::thread::hardware_concurrency();
  return static_cast<int>(
      std::clamp(CgroupCpuQuota().value_or(cores), 1.0, cores));
}

int64_t Level2CacheBytes() {
  static const int64_t bytes =
      std::max<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 0);
  return bytes;
}

}  // namespace qconv::cpu
