// The host's side of joined_sum.cl.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_GEMM_JOINED_SUM_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_GEMM_JOINED_SUM_H_

#include <bit>
#include <cstdint>
#include <vector>

#include "kernels/layers/elementwise.h"
#include "kernels/opencl/nvidia/source_builder.h"

namespace qconv::opencl::nvidia {

class JoinedSum {
 public:
  static bool Takes(const Elementwise& layer) {
    return Is8Bit(layer.type) && layer.constant.empty() &&
           !layer.broadcasts() &&
           layer.bytes.formula != Formula::kFloatProduct &&
           layer.bytes.formula != Formula::kFixedPointProduct;
  }

  // The convolution's output is the layer's input `own_input`.
  JoinedSum(const Elementwise& layer, int own_input)
      : layer_(layer), addend_is_a_(layer.swapped == (own_input == 0)) {}

  void Define(SourceBuilder& source) const {
    source.Define("FUSED_SUM", static_cast<int>(Formula::kFusedSum));
    source.Define("DEQUANTIZED_SUM",
                  static_cast<int>(Formula::kDequantizedSum));
    source.Define("INTEGER_SUM", static_cast<int>(Formula::kIntegerSum));
    source.Define("FORMULA", static_cast<int>(layer_.bytes.formula));
    source.Define("ADDEND_IS_A", addend_is_a_);
    source.Define("SUM_NARROWED", layer_.range.max - layer_.range.min < 255);
  }

  // SUM_FIELDS.
  void AppendScalars(std::vector<int32_t>& scalars) const {
    const ByteArithmetic& with = layer_.bytes;
    if (with.formula == Formula::kFusedSum ||
        with.formula == Formula::kDequantizedSum) {
      for (const float value :
           {with.a_scale, with.b_scale, with.scale, with.offset})
        scalars.push_back(std::bit_cast<int32_t>(value));
    } else {
      Append({with.a_multiplier, with.b_multiplier, with.multiplier, 0},
             scalars);
    }
    Append({with.a_zero_point, with.b_zero_point, with.b_shift, with.b_sign,
            with.shift, with.final_offset, layer_.range.min, layer_.range.max},
           scalars);
  }

 private:
  const Elementwise& layer_;
  bool addend_is_a_;
};

}  // namespace qconv::opencl::nvidia

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_GEMM_JOINED_SUM_H_
