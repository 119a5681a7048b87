// The host's side of requantize.cl, and of the zero points.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_INT8_OUTPUT_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_INT8_OUTPUT_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/layers/conv.h"
#include "kernels/opencl/nvidia/joined_layers.h"
#include "kernels/opencl/nvidia/source_builder.h"
#include "kernels/opencl/nvidia/terms.h"

namespace qconv::opencl::nvidia {

// The terms of an output that has no wide range.
OutputTerms TermsOf(DataType type, const OutputRange& range, bool fixed_point);

// A kernel for one layer has the flags of `terms` as constants, and the fields
// before them as arguments.
void DefineFlags(std::string_view name, const OutputTerms& terms,
                 SourceBuilder& source);
void AppendRange(const OutputTerms& terms, std::vector<int32_t>& scalars);

// Kernels load the input's zero point for padding and multiply x, as it is, by
// Weight(). The rest of sum((x - zx) * (w - zw)) is in the tables.
class Int8Output {
 public:
  static bool Takes(const Int8Conv& layer);

  // Each table has `pitch` entries.
  Int8Output(const Int8Conv& layer, int64_t pitch);

  // Whether kernels must also sum their inputs.
  bool input_sums() const { return input_sums_; }
  // Weight `index` of `channel`.
  int8_t Weight(int channel, int64_t index) const;

  // How many of the tables kernels read.
  int tables_used() const {
    return 2 + (input_sums_ ? 1 : 0) +
           (layer_.requantization.rounding == Rounding::kGemmlowp ? 1 : 0);
  }
  int64_t table_bytes() const;
  std::vector<uint8_t> Tables() const;
  OutputTerms terms() const;
  // Four of the input's zero point.
  int32_t padding() const;

  // The rest is for a kernel of this one layer.

  // Tables(), and then those of `joined`.
  std::vector<uint8_t> Tables(const JoinedLayers& joined) const;
  void Define(const JoinedLayers& joined, SourceBuilder& source) const;
  // The padding, and the fields of OutputTerms and PairTerms before their
  // flags.
  void AppendScalars(const JoinedLayers& joined,
                     std::vector<int32_t>& scalars) const;

 private:
  const Int8Conv& layer_;
  int64_t pitch_;
  bool input_sums_;
  bool wide_range_;
};

// Whether `layer` is there, Int8Output takes it, and it needs no input sums.
bool IsPlain(const Int8Conv* layer);

// As PTX spells an 8-bit type.
inline std::string_view PtxType(DataType type) {
  return type == DataType::kInt8 ? "s8" : "u8";
}

// What dp4a.cl needs to know of the bytes that it multiplies.
inline void DefineDotType(DataType type, SourceBuilder& source) {
  source.DefineString("DOT_TYPE", type == DataType::kInt8 ? "s32" : "u32");
}

}  // namespace qconv::opencl::nvidia

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_INT8_OUTPUT_H_
