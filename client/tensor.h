// Tensors from arrays of values, and views of their values.

#ifndef QCONV_CLIENT_TENSOR_H_
#define QCONV_CLIENT_TENSOR_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "qconv/v1/tensor.pb.h"

namespace qconv {

static_assert(std::endian::native == std::endian::little,
              "Values are copied to and from the wire as they are.");

// The DataType that a C++ type is sent as.
template <typename T>
inline constexpr v1::DataType kDataTypeOf = v1::DATA_TYPE_UNSPECIFIED;
template <>
inline constexpr v1::DataType kDataTypeOf<int8_t> = v1::DATA_TYPE_INT8;
template <>
inline constexpr v1::DataType kDataTypeOf<uint8_t> = v1::DATA_TYPE_UINT8;
template <>
inline constexpr v1::DataType kDataTypeOf<int16_t> = v1::DATA_TYPE_INT16;
template <>
inline constexpr v1::DataType kDataTypeOf<int32_t> = v1::DATA_TYPE_INT32;
template <>
inline constexpr v1::DataType kDataTypeOf<int64_t> = v1::DATA_TYPE_INT64;
#ifdef __FLT16_MAX__
template <>
inline constexpr v1::DataType kDataTypeOf<_Float16> = v1::DATA_TYPE_FLOAT16;
#endif
template <>
inline constexpr v1::DataType kDataTypeOf<float> = v1::DATA_TYPE_FLOAT32;

template <typename T>
concept TensorElement = kDataTypeOf<T> != v1::DATA_TYPE_UNSPECIFIED;

// real = (quantized - zero_point) * scale, for a whole tensor or by channel.
v1::Quantization PerTensor(float scale, int32_t zero_point = 0);
v1::Quantization PerChannel(const std::vector<float>& scales,
                            const std::vector<int32_t>& zero_points = {});

namespace client_internal {
v1::Tensor MakeTensor(v1::DataType type, std::span<const std::byte> data,
                      const std::vector<int64_t>& shape, v1::Layout layout,
                      v1::Quantization quantization);
absl::Status CheckElements(const v1::Tensor& tensor, v1::DataType type,
                           size_t element_bytes);
absl::Status CheckCount(size_t count, const v1::Tensor& tensor);

// Where in its byte the element at `index` lies.
constexpr unsigned BitPosition(size_t index, v1::BitOrder order) {
  return order == v1::BIT_ORDER_MSB_FIRST ? 7 - index % 8 : index % 8;
}
}  // namespace client_internal

// Copies `values` (a span, vector or array, in row-major order) into a tensor
// of their type. A 4-D tensor needs a layout. The server checks that the values
// fill the shape.
template <std::ranges::contiguous_range Range>
  requires TensorElement<std::ranges::range_value_t<Range>>
v1::Tensor MakeTensor(const Range& values, const std::vector<int64_t>& shape,
                      v1::Layout layout = v1::LAYOUT_UNSPECIFIED,
                      v1::Quantization quantization = {}) {
  return client_internal::MakeTensor(
      kDataTypeOf<std::ranges::range_value_t<Range>>,
      std::as_bytes(std::span(values)), shape, layout, std::move(quantization));
}

// The values of `tensor`, borrowed from it. Fails if their type is not T.
template <TensorElement T>
absl::StatusOr<std::span<const T>> Values(const v1::Tensor& tensor) {
  absl::Status status =
      client_internal::CheckElements(tensor, kDataTypeOf<T>, sizeof(T));
  if (!status.ok()) return status;
  return std::span(reinterpret_cast<const T*>(tensor.data().data()),
                   tensor.data().size() / sizeof(T));
}

// The view would outlive the tensor.
template <TensorElement T>
void Values(const v1::Tensor&&) = delete;

// A BIT tensor of the signs of `values`, which are bools or numbers in
// row-major order: +1 for true or above zero, and -1 for the rest, NaN too.
// For another rule, pass a std::views::transform that yields bools. Fails
// unless the values fill the shape, which packed bytes no longer tell.
template <std::ranges::input_range Range>
absl::StatusOr<v1::Tensor> PackBits(
    Range&& values, const std::vector<int64_t>& shape,
    v1::Layout layout = v1::LAYOUT_UNSPECIFIED,
    v1::BitOrder order = v1::BIT_ORDER_LSB_FIRST) {
  using Value = std::ranges::range_value_t<Range>;
  v1::Tensor tensor =
      client_internal::MakeTensor(v1::DATA_TYPE_BIT, {}, shape, layout, {});
  tensor.set_bit_order(order);
  std::string& data = *tensor.mutable_data();
  size_t count = 0;
  unsigned byte = 0;
  for (const Value value : values) {
    byte |= static_cast<unsigned>(value > Value{})
            << client_internal::BitPosition(count, order);
    if (++count % 8 == 0) {
      data.push_back(static_cast<char>(std::exchange(byte, 0)));
    }
  }
  if (count % 8 != 0) data.push_back(static_cast<char>(byte));
  absl::Status status = client_internal::CheckCount(count, tensor);
  if (!status.ok()) return status;
  return tensor;
}

// The elements of a BIT tensor in either bit order, as +1 and -1.
absl::StatusOr<std::vector<int8_t>> UnpackBits(const v1::Tensor& tensor);

}  // namespace qconv

#endif  // QCONV_CLIENT_TENSOR_H_
