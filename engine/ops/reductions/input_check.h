// What every node that combines several elements into one asks of its input.

#ifndef QCONV_ENGINE_OPS_REDUCTIONS_INPUT_CHECK_H_
#define QCONV_ENGINE_OPS_REDUCTIONS_INPUT_CHECK_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "engine/tensor/errors.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/types.h"

namespace qconv {

inline absl::Status CheckReducedInput(const TensorInfo& input,
                                      std::string_view layer) {
  if (!Is8Bit(input.data_type) && !IsFloat(input.data_type)) {
    return WrongField("input.data_type", Text(input.data_type),
                      "INT8, UINT8, FLOAT32 or FLOAT16 for ", layer);
  }
  if (input.shape.size() < 2) {
    return WrongField("input.shape", Text(input.shape),
                      "an axis after the batch for ", layer);
  }
  return absl::OkStatus();
}

// For the nodes that take an 8-bit tensor for its real values.
inline absl::Status CheckBytesOrFloat32(DataType type, std::string_view tensor,
                                        std::string_view layer) {
  if (Is8Bit(type) || type == DataType::kFloat32) return absl::OkStatus();
  return WrongField(absl::StrCat(tensor, ".data_type"), Text(type),
                    "INT8, UINT8 or FLOAT32 for ", layer);
}

}  // namespace qconv

#endif  // QCONV_ENGINE_OPS_REDUCTIONS_INPUT_CHECK_H_
