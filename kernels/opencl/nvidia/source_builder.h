// Assembles a program's text and its launch arguments.

#ifndef QCONV_KERNELS_OPENCL_NVIDIA_SOURCE_BUILDER_H_
#define QCONV_KERNELS_OPENCL_NVIDIA_SOURCE_BUILDER_H_

#include <bit>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/integers.h"
#include "kernels/layers/conv.h"
#include "kernels/opencl/nvidia/terms.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl::nvidia {

// Only numbers and our own literals go in, never a client's text.
class SourceBuilder {
 public:
  void Define(std::string_view name, int64_t value) {
    absl::StrAppend(&text_, "#define ", name, " ", value, "\n");
  }
  void DefineCode(std::string_view name, std::string_view code) {
    absl::StrAppend(&text_, "#define ", name, " ", code, "\n");
  }
  void DefineList(std::string_view name, std::initializer_list<int> values) {
    DefineCode(name, absl::StrJoin(values, ", "));
  }
  void DefineString(std::string_view name, std::string_view literal) {
    DefineCode(name, absl::StrCat("\"", literal, "\""));
  }
  // Of a ConvShape or a Pooling.
  void DefineWindow(const auto& shape) {
    Define("TAPS_Y", shape.y.taps);
    Define("TAPS_X", shape.x.taps);
    Define("STRIDE_Y", shape.y.stride);
    Define("STRIDE_X", shape.x.stride);
    Define("DILATION_Y", shape.y.dilation);
    Define("DILATION_X", shape.x.dilation);
  }

  ProgramSource Finish(std::initializer_list<std::string_view> files,
                       bool needs_sm90a = false) const {
    std::string text = text_;
    for (const std::string_view file : files) text += file;
    // The driver would count warnings on the server's standard error, and the
    // defines make constant conditions on purpose.
    return {.text = text, .build_options = "-w", .needs_sm90a = needs_sm90a};
  }

 private:
  std::string text_;
};

// At least `items` work items, in groups of `threads`.
inline Launch LinearLaunch(int64_t items, int threads) {
  return {.global = {static_cast<size_t>(RoundUp(items, threads)), 1, 1},
          .local = {static_cast<size_t>(threads), 1, 1}};
}

inline void Append(std::initializer_list<int64_t> values,
                   std::vector<int32_t>& scalars) {
  for (const int64_t value : values)
    scalars.push_back(static_cast<int32_t>(value));
}

inline Divisor DivideBy(int64_t value) {
  const unsigned shift = std::bit_width(static_cast<uint64_t>(value - 1));
  return {static_cast<unsigned>(value),
          static_cast<unsigned>(CeilDiv(int64_t{1} << (31 + shift), value)),
          shift};
}

inline void AppendDivisor(int64_t value, std::vector<int32_t>& scalars) {
  const Divisor divisor = DivideBy(value);
  Append({divisor.value, divisor.multiplier, divisor.shift}, scalars);
}

// As in OutputTerms.
inline int SignBias(DataType type) { return type == DataType::kInt8 ? 128 : 0; }

inline std::vector<uint8_t> BytesOf(std::span<const int32_t> table) {
  const auto* const first = reinterpret_cast<const uint8_t*>(table.data());
  return {first, first + table.size_bytes()};
}

}  // namespace qconv::opencl::nvidia

#endif  // QCONV_KERNELS_OPENCL_NVIDIA_SOURCE_BUILDER_H_
