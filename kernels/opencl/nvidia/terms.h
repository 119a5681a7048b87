// The numbers that the host prepares for the kernels' arithmetic. This file is
// compiled both as C++ and as OpenCL C. A kernel for one layer gives constants
// for the flags, so that the other cases vanish.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_TERMS_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_TERMS_H_

#ifdef __OPENCL_VERSION__
typedef struct Divisor Divisor;
typedef struct OutputTerms OutputTerms;
typedef struct PairTerms PairTerms;
#else
namespace qconv::opencl::nvidia {
#endif

// Divides by a multiplication, for dividends below 2^31.
struct Divisor {
  unsigned value;
  unsigned multiplier;
  unsigned shift;
};

// How a sum becomes a byte.
struct OutputTerms {
  int zero_point;
  int low;
  int high;

  // 128 for an INT8 output, and 0 for a UINT8 one.
  int sign_bias;
  // Whether the rounding is GEMMLOWP, or else ONNXRUNTIME.
  int fixed_point;
  // Whether the short fixed-point sequence could overflow.
  int wide_range;
  // Whether the range is narrower than the type's.
  int narrowed;
};

// How two bytes become one: ByteArithmetic of kernels/layers/elementwise.h.
struct PairTerms {
  // Each is the bits of a float or a fixed-point multiplier, by the formula.
  int a_factor;
  int b_factor;
  int factor;
  int offset;
  int a_zero_point;
  int b_zero_point;
  int b_shift;
  int b_sign;
  int shift;
  int final_offset;
  int lowest;
  int highest;

  int formula;
  // Whether the kernel's own byte is the right-hand operand.
  int own_is_b;
  // As in OutputTerms.
  int sign_bias;
  int narrowed;
};

#ifndef __OPENCL_VERSION__
}  // namespace qconv::opencl::nvidia
#endif

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_TERMS_H_
