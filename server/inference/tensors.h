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
#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/tensor/tensor.h"
#include "inference/inference.pb.h"

namespace qconv::server {

using InferInput = inference::ModelInferRequest::InferInputTensor;

std::string_view WireTypeName(DataType type);
// kUnspecified if no tensor has that name.
DataType TypeOfWireName(std::string_view name);
inference::DataType WireType(DataType type);
std::vector<int64_t> WireShape(const TensorInfo& info);
// May be kSaturated. Every dimension must be positive.
int64_t WireBytes(const TensorInfo& info);

// The elements of one image of the batch.
int64_t WireElementsPerImage(const TensorInfo& info);

// Calls `visit` with a zero of the C++ type that an element of `type` has on
// the wire. That of BOOL is uint8_t.
template <typename Visit>
auto WithWireElement(DataType type, Visit visit) {
  switch (type) {
    case DataType::kInt8:
      return visit(int8_t{});
    case DataType::kInt16:
      return visit(int16_t{});
    case DataType::kInt32:
      return visit(int32_t{});
    case DataType::kInt64:
      return visit(int64_t{});
    case DataType::kFloat16:
      return visit(static_cast<_Float16>(0));
    case DataType::kFloat32:
      return visit(float{});
    case DataType::kUnspecified:
    case DataType::kUint8:
    case DataType::kBit:
      break;
  }
  return visit(uint8_t{});
}

// `bytes` are aligned for an Element.
template <typename Element>
std::span<const Element> ElementsIn(std::span<const uint8_t> bytes) {
  return {reinterpret_cast<const Element*>(bytes.data()),
          bytes.size() / sizeof(Element)};
}

// An element as a type that prints as a number, with no loss.
template <typename Element>
auto Widened(Element element) {
  return static_cast<
      std::conditional_t<std::is_integral_v<Element>, int64_t, float>>(element);
}

// Errors from here on name fields relative to the tensor.

// Checks `input` against the model's `declared`, and adds what it leaves out.
absl::StatusOr<TensorInfo> ReadInfo(const InferInput& input,
                                    const TensorInfo& declared);

// What a request of nothing but `size` bytes for `declared` leaves out. They
// decide its batch.
absl::StatusOr<InferInput> DeduceInput(const TensorInfo& declared,
                                       int64_t size);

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
