#include "kernels/cpu/isa/instruction_sets.h"

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <span>
#include <string>
#include <vector>

#include "kernels/cpu/conv/microkernel.h"

namespace qconv::cpu {
namespace {

#ifdef __x86_64__

// Linux wants a process to ask before it uses the tile registers, because they
// add 8 KiB to every signal frame. It refuses if a thread's alternate signal
// stack is too small for that, and later refuses to install such a stack.
bool MayUseTiles() {
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr int kTileData = 18;               // XFEATURE_XTILEDATA
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

std::vector<InstructionSet> NativeSets() {
  const bool has_avx2 = __builtin_cpu_supports("x86-64-v3") != 0;
  const bool has_avx512 = __builtin_cpu_supports("x86-64-v4") != 0;
  const bool has_vnni = has_avx512 && __builtin_cpu_supports("avx512vnni");
  KernelSet avx_vnni = kAvx2Kernels;
  avx_vnni.bytes = kAvxVnniKernels;
  avx_vnni.winograd = avx_vnni.wide_winograd = {};
  KernelSet avx512 = kAvx512Kernels;
  avx512.bits = kAvx2Kernels.bits;
  KernelSet vnni = avx512;
  vnni.bytes = kAvx512VnniByteKernels;
  vnni.small_groups = kAvx512VnniGroupKernel;
  vnni.shorts = kAvx512VnniShortKernels;
  vnni.winograd = {};
  vnni.wide_winograd = kAvx512VnniWinogradKernel;
  // On a Xeon its trips through the level 2 cache take longer.
  if (__builtin_cpu_is("intel")) vnni.wide_winograd.cost_factor = 1.2;
  // Cascade Lake has VNNI but cannot count the bits of a vector.
  if (__builtin_cpu_supports("avx512vpopcntdq")) {
    vnni.bits = kAvx512PopcountKernels;
  }
  KernelSet amx = vnni;
  amx.byte_matrices = kAmxKernel;
  amx.wide_winograd = {};
  return {
      {"amx", has_vnni && __builtin_cpu_supports("amx-int8") && MayUseTiles(),
       amx},
      {"avx512vnni", has_vnni, vnni},
      {"avxvnni", has_avx2 && __builtin_cpu_supports("avxvnni"), avx_vnni},
      {"avx512", has_avx512, avx512},
      {"avx2", has_avx2, kAvx2Kernels},
      {"portable", true, kPortableKernels},
  };
}

#elif defined(__aarch64__)

std::vector<InstructionSet> NativeSets() {
  KernelSet neon = kPortableKernels;
  neon.bytes = kNeonDotKernels;
  neon.bits = kNeonBitKernels;
  return {
      {"neon", (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0, neon},
      {"portable", true, kPortableKernels},
  };
}

#endif

}  // namespace

std::span<const InstructionSet> InstructionSets() {
  static const auto& sets = *new std::vector<InstructionSet>(NativeSets());
  return sets;
}

std::vector<std::string> KernelNames(const KernelSet& kernels) {
  std::vector<std::string> names;
  for (const Microkernel& kernel :
       {kernels.byte_matrices, kernels.bytes.dense, kernels.bytes.depthwise,
        kernels.small_groups, kernels.shorts.dense, kernels.shorts.depthwise,
        kernels.winograd, kernels.wide_winograd, kernels.floats.dense,
        kernels.floats.depthwise, kernels.bits.whole_words,
        kernels.bits.masked}) {
    if (kernel.name != nullptr) names.emplace_back(kernel.name);
  }
  return names;
}

}  // namespace qconv::cpu
