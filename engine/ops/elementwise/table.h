// The operator `table`, and what other operators that become a Lookup share.

#ifndef QCONV_ENGINE_OPS_ELEMENTWISE_TABLE_H_
#define QCONV_ENGINE_OPS_ELEMENTWISE_TABLE_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/ops/checked_layer.h"
#include "engine/ops/output_spec.h"
#include "engine/ops/sizes.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/elementwise.h"
#include "kernels/layers/types.h"

namespace qconv {

struct TableSpec {
  static constexpr std::string_view kName = "table";

  std::span<const uint8_t> entries = {};
  OutputSpec output = {};
};

absl::StatusOr<CheckedLayer> Check(const TableSpec& spec,
                                   const TensorInfo& input,
                                   ModelBudget& budget);

absl::StatusOr<Geometry> GeometryOf(const Lookup& layer, InputShapes inputs);
int64_t WorkOf(const Lookup& layer, const Geometry& geometry);

// Checks the types of the `node` that takes one 8-bit type to another.
absl::StatusOr<OutputRange> CheckBytesToBytes(const TensorInfo& input,
                                              const OutputSpec& output,
                                              std::string_view node);

CheckedLayer CheckedLookup(const Lookup& lookup, const OutputSpec& output);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_ELEMENTWISE_TABLE_H_
