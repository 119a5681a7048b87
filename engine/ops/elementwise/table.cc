#include "engine/ops/elementwise/table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/tensor/errors.h"

namespace qconv {

absl::StatusOr<CheckedLayer> Check(const TableSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& /*budget*/) {
  QCONV_ASSIGN_OR_RETURN(const OutputRange range,
                         CheckBytesToBytes(input, spec.output, "table"));
  Lookup lookup = {
      .input_type = input.data_type,
      .output_type = TypeOr(spec.output.data_type, input.data_type)};
  if (spec.entries.size() != lookup.entries.size()) {
    return WrongField("the size of table.entries", spec.entries.size(),
                      lookup.entries.size());
  }
  int value = Lowest(input.data_type);
  for (const uint8_t byte : spec.entries) {
    const int entry = lookup.output_type == DataType::kInt8
                          ? static_cast<int8_t>(byte)
                          : byte;
    lookup.entries[static_cast<uint8_t>(value++)] =
        static_cast<uint8_t>(std::clamp(entry, range.min, range.max));
  }
  return CheckedLookup(lookup, spec.output);
}

absl::StatusOr<OutputRange> CheckBytesToBytes(const TensorInfo& input,
                                              const OutputSpec& output,
                                              std::string_view node) {
  if (!Is8Bit(input.data_type)) {
    return WrongField("input.data_type", Text(input.data_type),
                      "INT8 or UINT8 for ", node);
  }
  const DataType type = TypeOr(output.data_type, input.data_type);
  if (!Is8Bit(type)) {
    return WrongField(absl::StrCat(node, ".output.data_type"), Text(type),
                      "INT8 or UINT8");
  }
  return CheckOutput(output, type, absl::StrCat(node, ".output"));
}

CheckedLayer CheckedLookup(const Lookup& lookup, const OutputSpec& output) {
  return {
      .layer = lookup,
      .output_type = lookup.output_type,
      .output_quantization = StatedQuantization(output, lookup.output_type)};
}

absl::StatusOr<Geometry> GeometryOf(const Lookup& /*layer*/,
                                    InputShapes inputs) {
  return SameSize(inputs);
}

int64_t WorkOf(const Lookup& /*layer*/, const Geometry& geometry) {
  return ElementCount(geometry.output);
}

}  // namespace qconv
