#include "bench/cpu_peak.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <string_view>

#include "kernels/cpu/amx/matrix_job.h"

namespace qconv::bench {
namespace {

// Twelve independent chains, which hide every latency.
#define QCONV_CHAINS(body)                                                     \
  [] {                                                                         \
    asm volatile(".irp r,2,3,4,5,6,7,8,9,10,11,12,13\n" body "\n.endr" ::      \
                     : "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", \
                       "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14");   \
  }

template <typename Chains>
double Measure(double operations_per_link, Chains chains,
               int repeats = 100'000) {
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int trial = 0; trial < 100; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    asm volatile("vzeroall");
    for (int i = 0; i < repeats; ++i) chains();
    asm volatile("vzeroupper");
    best = std::min<decltype(best)>(best,
                                    std::chrono::steady_clock::now() - start);
  }
  return operations_per_link * 12 * repeats / best.count();
}

// Six independent sums. Zeros would draw less power than real data.
double MeasureTiles() {
  alignas(64) uint8_t bytes[16 * 64];
  std::iota(std::begin(bytes), std::end(bytes), 0);
  asm volatile(
      "ldtilecfg %0\n"
      "tileloadd (%1,%2), %%tmm6\n"
      "tileloadd (%1,%2), %%tmm7" ::"m"(cpu::kTileShapes),
      "r"(bytes), "r"(int64_t{64})
      : "memory");
  const double peak = Measure(
      2 * 16 * 16 * 64,
      [] {
        asm volatile(
            ".irp r,0,1,2,3,4,5,0,1,2,3,4,5\n"
            "tdpbusd %%tmm7, %%tmm6, %%tmm\\r\n.endr" ::);
      },
      /*repeats=*/3'000);
  asm volatile("tilerelease");
  return peak;
}

}  // namespace

double MeasureCorePeak(std::string_view instruction_set, DataType type) {
  if (instruction_set == "amx") {
    return Is8Bit(type) ? MeasureTiles() : MeasureCorePeak("avx512vnni", type);
  }
  if (instruction_set == "avxvnni" && Is8Bit(type)) {
    return Measure(64,
                   QCONV_CHAINS("%{vex%} vpdpbusd %%ymm0, %%ymm1, %%ymm\\r"));
  }
  if (instruction_set == "avx512vnni" && Is8Bit(type)) {
    return Measure(128, QCONV_CHAINS("vpdpbusd %%zmm0, %%zmm1, %%zmm\\r"));
  }
  if (instruction_set == "avx2" && Is8Bit(type)) {
    return Measure(32, QCONV_CHAINS("vpmaddwd %%ymm0, %%ymm1, %%ymm14\n"
                                    "vpaddd %%ymm14, %%ymm\\r, %%ymm\\r"));
  }
  if (instruction_set == "avx512" && Is8Bit(type)) {
    return Measure(64, QCONV_CHAINS("vpmaddwd %%zmm0, %%zmm1, %%zmm14\n"
                                    "vpaddd %%zmm14, %%zmm\\r, %%zmm\\r"));
  }
  if (instruction_set.starts_with("avx512") && type == DataType::kFloat32) {
    return Measure(32, QCONV_CHAINS("vfmadd231ps %%zmm0, %%zmm1, %%zmm\\r"));
  }
  if (instruction_set.starts_with("avx") && type == DataType::kFloat32) {
    return Measure(16, QCONV_CHAINS("vfmadd231ps %%ymm0, %%ymm1, %%ymm\\r"));
  }
  if (instruction_set == "avx512vnni" && type == DataType::kBit &&
      __builtin_cpu_supports("avx512vpopcntdq")) {
    return Measure(1024, QCONV_CHAINS("vpxord %%zmm0, %%zmm1, %%zmm14\n"
                                      "vpopcntd %%zmm14, %%zmm14\n"
                                      "vpaddd %%zmm14, %%zmm\\r, %%zmm\\r"));
  }
  return 0;
}

}  // namespace qconv::bench
