// The Simd class of the instruction set that a vector_library source is being
// built for.

#ifndef QCONV_KERNELS_CPU_SIMD_SIMD_H_
#define QCONV_KERNELS_CPU_SIMD_SIMD_H_

#include "kernels/cpu/simd/vector_set.h"

#ifdef __AVX512F__
#include "kernels/cpu/simd/simd_avx512.h"
namespace qconv::cpu {
using NativeSimd = Avx512Simd;
constexpr VectorSet kVectorSet = VectorSet::kAvx512;
}  // namespace qconv::cpu
#elif defined(__AVX2__)
#include "kernels/cpu/simd/simd_avx2.h"
namespace qconv::cpu {
using NativeSimd = Avx2Simd;
constexpr VectorSet kVectorSet = VectorSet::kAvx2;
}  // namespace qconv::cpu
#else
#include "kernels/cpu/simd/simd_portable.h"
namespace qconv::cpu {
using NativeSimd = PortableSimd;
constexpr VectorSet kVectorSet = VectorSet::kPortable;
}  // namespace qconv::cpu
#endif

#endif  // QCONV_KERNELS_CPU_SIMD_SIMD_H_
