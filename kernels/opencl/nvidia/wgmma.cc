#include "kernels/opencl/nvidia/wgmma.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kernels/opencl/nvidia/int8_output.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl::nvidia {

void DefineWgmmaSums(int columns, SourceBuilder& source) {
  std::string operands;
  for (int i = 0; i < columns / 2; ++i)
    absl::StrAppend(&operands, i > 0 ? ", " : "", "\"+r\"(sums[", i, "])");
  source.DefineString("SM90A", kSm90aMark);
  source.DefineCode("SUM_OPERANDS(sums)", operands);
}

std::string WgmmaText(int columns, DataType input_type, bool from_registers) {
  const int next = columns / 2;
  std::string sums;
  for (int i = 0; i < next; ++i) absl::StrAppend(&sums, i > 0 ? ", %" : "%", i);
  return absl::StrFormat(
      "wgmma.mma_async.sync.aligned.m64n%d%s {%s}, %s", columns,
      input_type == DataType::kBit
          ? "k256.s32.b1.b1.and.popc"
          : absl::StrCat("k32.s32.", PtxType(input_type), ".s8"),
      sums,
      from_registers ? absl::StrFormat("{%%%d, %%%d, %%%d, %%%d}, %%%d", next,
                                       next + 1, next + 2, next + 3, next + 4)
                     : absl::StrFormat("%%%d, %%%d", next, next + 1));
}

std::vector<uint8_t> PackPanels(
    int columns, int channels, int depth,
    absl::FunctionRef<int8_t(int channel, int index)> weight) {
  std::vector<uint8_t> panels(static_cast<size_t>(channels) * depth);
  for (int channel = 0; channel < channels; ++channel) {
    const int row = RowOfChannel(channel, columns) % columns;
    for (int index = 0; index < depth; ++index) {
      const int panel =
          channel / columns * (depth / kPanelDepth) + index / kPanelDepth;
      const int slot = index % kPanelDepth / 16 ^ row / 2 % 4;
      panels[(panel * columns + row) * kPanelDepth + slot * 16 + index % 16] =
          weight(channel, index);
    }
  }
  return panels;
}

}  // namespace qconv::opencl::nvidia
