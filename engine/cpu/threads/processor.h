// What the operating system says of the processor.

#ifndef QCONV_ENGINE_CPU_THREADS_PROCESSOR_H_
#define QCONV_ENGINE_CPU_THREADS_PROCESSOR_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace qconv::cpu {

// The maker's name for it.
std::string ProcessorName();

// The tightest CPU quota on this process's cgroup (version 1 or 2) and its
// ancestors, in cores. /proc and /sys are looked for under `root`.
std::optional<double> CgroupCpuQuota(const std::filesystem::path& root = "/");

// The cores in the affinity mask, or the whole cores of the quota if fewer:
// a thread that is throttled in mid-layer stalls all the others.
int UsableCores();

// Of one core, or 0 if the system does not say.
int64_t Level2CacheBytes();

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_THREADS_PROCESSOR_H_
