// Tensors as the Open Inference Protocol has them: with no layout, no
// quantization and no packed bits.
//
// A BIT tensor is BOOL, a byte an element. An NC4HW4 tensor has the five axes
// that its bytes have.

#ifndef QCONV_SERVER_INFERENCE_TENSORS_H_
#define QCONV_SERVER_INFERENCE_TENSORS_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/tensor/tensor.h"
#include "inference/inference.pb.h"

namespace qconv::server {

using InferInput = inference::ModelInferRequest::InferInputTensor;

std::string_view WireTypeName(DataType type);
inference::DataType WireType(DataType type);
std::vector<int64_t> WireShape(const TensorInfo& info);
// May be kSaturated. Every dimension must be positive.
int64_t WireBytes(const TensorInfo& info);

// Errors from here on name fields relative to the tensor.

// Checks `input` against the model's `declared`, and adds what it leaves out.
absl::StatusOr<TensorInfo> ReadInfo(const InferInput& input,
                                    const TensorInfo& declared);

// Checks that `contents` has the elements of `info`, in the list for its type.
absl::Status CheckContents(const inference::InferTensorContents& contents,
                           const TensorInfo& info);

// The raw form of `contents`, which has been checked. It is empty for the types
// whose values must be narrowed.
std::span<const uint8_t> RawContents(
    const inference::InferTensorContents& contents, DataType type);
// For those types.
absl::Status NarrowContents(const inference::InferTensorContents& contents,
                            DataType type, std::span<uint8_t> raw);

// Any byte but zero is true.
void PackBools(std::span<const uint8_t> bools, BitOrder order,
               std::span<uint8_t> bits);
// `bits` are LSB first.
void UnpackBools(std::span<const uint8_t> bits, std::span<uint8_t> bools);

}  // namespace qconv::server

#endif  // QCONV_SERVER_INFERENCE_TENSORS_H_
