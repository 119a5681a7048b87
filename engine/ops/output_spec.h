// The form of a layer's output as a client wrote it, and its checks.

#ifndef QCONV_ENGINE_OPS_OUTPUT_SPEC_H_
#define QCONV_ENGINE_OPS_OUTPUT_SPEC_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv {

struct OutputSpec {
  DataType data_type = DataType::kUnspecified;
  Quantization quantization;
  std::optional<int32_t> min;
  std::optional<int32_t> max;
};

constexpr DataType TypeOr(DataType type, DataType fallback) {
  return type == DataType::kUnspecified ? fallback : type;
}

// Refuses a `quantization` under `field` that varies by channel.
absl::Status CheckPerTensor(const Quantization& quantization,
                            std::string_view field);

// Checks the `output` under `field`, of the resolved `type` and quantized per
// tensor. The range is all zero unless the type is 8-bit.
absl::StatusOr<OutputRange> CheckOutput(const OutputSpec& output, DataType type,
                                        std::string_view field);

// The part of CheckOutput that is about `min` and `max`.
absl::StatusOr<OutputRange> CheckClamp(const OutputSpec& output, DataType type,
                                       std::string_view field);

// What a tensor made to a checked `output` states, with defaults filled in.
Quantization StatedQuantization(const OutputSpec& output, DataType type);

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_OUTPUT_SPEC_H_
