// Chooses among the builds of a source that is written once, on a Simd class.
// See vector_library.bzl.

#ifndef QCONV_KERNELS_CPU_SIMD_VECTOR_SET_H_
#define QCONV_KERNELS_CPU_SIMD_VECTOR_SET_H_

namespace qconv::cpu {

enum class VectorSet { kPortable, kAvx2, kAvx512 };

// `Kernels` is a struct of function pointers. Its source specializes this for
// simd.h's kVectorSet.
template <typename Kernels, VectorSet kSet>
Kernels BuiltKernels();

// The processor must support `set`.
template <typename Kernels>
Kernels KernelsFor(VectorSet set) {
#ifdef __x86_64__
  if (set == VectorSet::kAvx512)
    return BuiltKernels<Kernels, VectorSet::kAvx512>();
  if (set == VectorSet::kAvx2) return BuiltKernels<Kernels, VectorSet::kAvx2>();
#endif
  return BuiltKernels<Kernels, VectorSet::kPortable>();
}

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_SIMD_VECTOR_SET_H_
