// Makes an instruction set's kernels from its few instructions.

#ifndef QCONV_KERNELS_CPU_ISA_MAKE_KERNELS_H_
#define QCONV_KERNELS_CPU_ISA_MAKE_KERNELS_H_

#include "kernels/cpu/conv/microkernel.h"
#include "kernels/cpu/conv/product_tile.h"
#include "kernels/cpu/conv/sliding_depthwise.h"
#include "kernels/cpu/conv/staging.h"
#include "kernels/cpu/conv/tile_dispatch.h"
#include "kernels/cpu/conv/winograd.h"
#include "kernels/cpu/conversions/scaling.h"

namespace qconv::cpu {

template <typename Product, bool kDepthwise = false>
consteval Microkernel MakeKernel(const char* name) {
  return {.name = name,
          .elements_per_word = Product::kElementsPerWord,
          .lanes = Product::Simd::kLanes,
          .max_vectors = Product::kMaxVectors,
          .masked = Product::kMasked,
          .floors = Floors<typename Product::Simd>,
          .multiply = RunJob<ProductTile<Product, kDepthwise>>};
}

// `Product` is an Elements class (staging.h) with Accumulate (product_tile.h).
template <typename Product>
consteval KernelPair MakeKernelPair(const char* dense_name,
                                    const char* depthwise_name) {
  KernelPair pair = {MakeKernel<Product>(dense_name),
                     MakeKernel<Product, true>(depthwise_name)};
  pair.dense.convert = Product::ConvertRun;
  if constexpr (Product::kElementsPerWord == 4) {
    pair.dense.sum_pixels = Product::SumPixels;
  }
  if constexpr (requires { Product::kSignedSource; }) {
    pair.dense.signed_source = Product::kSignedSource;
    pair.depthwise.signed_source = Product::kSignedSource;
  }
  pair.depthwise.interleave = Interleave<Product>;
  if constexpr (requires { Product::kSlide; }) {
    pair.depthwise.slide = Product::kSlide;
    pair.depthwise.slide_side = Product::kSlideSide;
  } else if constexpr (Product::kSumKind == SumKind::kInteger) {
    pair.depthwise.slide = Slide<Product>;
    pair.depthwise.slide_side = 3;
  }
  if constexpr (requires { Product::kStream; })
    pair.dense.stream = Product::kStream;
  return pair;
}

template <typename Product, int kOutputs>
consteval Microkernel MakeWinogradKernel(const char* name) {
  using Form = Winograd<Product, kOutputs>;
  return {.name = name,
          .elements_per_word = Product::kElementsPerWord,
          .lanes = Product::Simd::kLanes,
          .max_vectors = Form::kMaxVectors,
          .signed_source = Form::kSignedSource,
          .floors = Floors<typename Product::Simd>,
          .square_side = kOutputs,
          .multiply = Form::Multiply,
          .transform = Form::Transform};
}

template <typename Simd>
struct FloatProduct : FloatElements<Simd> {
  using U32 = Simd::U32;
  using F32 = Simd::F32;

  QCONV_INLINE static U32 Accumulate(U32 sum, U32 source, U32 weights) {
    return As<U32>(
        Simd::MultiplyAdd(As<F32>(source), As<F32>(weights), As<F32>(sum)));
  }
};

// `Counter` is a ProductOf with AddBitCounts(sum, words).
template <typename Counter, bool kHasMasks>
struct BitProduct : Counter {
  using U32 = Counter::U32;
  static constexpr bool kMasked = kHasMasks;
  // The masks take the registers of the other vectors.
  static constexpr int kMaxVectors = kMasked ? 2 : Counter::kMaxVectors;

  QCONV_INLINE static U32 Accumulate(U32 sum, U32 source, U32 weights,
                                     U32 mask = ~U32{}) {
    return Counter::AddBitCounts(sum, (source ^ weights) & mask);
  }
};

template <typename Counter>
consteval BinaryKernels MakeBinaryKernels(const char* name,
                                          const char* masked_name) {
  return {MakeKernel<BitProduct<Counter, false>>(name),
          MakeKernel<BitProduct<Counter, true>>(masked_name)};
}

template <typename Simd>
consteval ElementwiseKernels MakeElementwiseKernels() {
  return {.binarize = BinarizePixels<Simd>, .scale = ScaleElements<Simd>};
}

}  // namespace qconv::cpu

#endif  // QCONV_KERNELS_CPU_ISA_MAKE_KERNELS_H_
