#include "client/cli/tensor_files.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <ranges>
#include <type_traits>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/cli/files.h"
#include "client/cli/layouts.h"
#include "qconv/tensor.h"

namespace qconv::cli {
namespace {

constexpr Dtype kBool = {'b', 1};

struct TensorType {
  v1::DataType data_type;
  Dtype dtype;
};

constexpr TensorType kTensorTypes[] = {
    {v1::DATA_TYPE_INT8, {'i', 1}},    {v1::DATA_TYPE_UINT8, {'u', 1}},
    {v1::DATA_TYPE_INT16, {'i', 2}},   {v1::DATA_TYPE_INT32, {'i', 4}},
    {v1::DATA_TYPE_INT64, {'i', 8}},   {v1::DATA_TYPE_FLOAT16, {'f', 2}},
    {v1::DATA_TYPE_FLOAT32, {'f', 4}}, {v1::DATA_TYPE_BIT, kBool},
};

// Only a 4-D tensor has a layout.
v1::Layout LayoutFor(const std::vector<int64_t>& shape, v1::Layout layout) {
  return shape.size() == 4 ? layout : v1::LAYOUT_UNSPECIFIED;
}

absl::StatusOr<v1::Tensor> BoolsToTensor(const Array& array, v1::Layout layout,
                                         v1::BitOrder order) {
  if (layout == v1::LAYOUT_NC4HW4) {
    return absl::InvalidArgumentError(
        "dtype: got bool, which NC4HW4 cannot hold");
  }
  const auto is_true = [](char byte) { return byte != 0; };
  return PackBits(std::views::transform(array.data, is_true), array.shape,
                  LayoutFor(array.shape, layout), order);
}

template <typename Element>
std::vector<double> Widen(const std::string& data) {
  std::vector<double> numbers;
  for (size_t offset = 0; offset < data.size(); offset += sizeof(Element)) {
    Element element;
    std::memcpy(&element, &data[offset], sizeof(Element));
    numbers.push_back(static_cast<double>(element));
  }
  return numbers;
}

absl::StatusOr<v1::Tensor> SignsToTensor(const Array& array,
                                         v1::Layout layout) {
  if (array.dtype == kBool) {
    return BoolsToTensor(array, layout, v1::BIT_ORDER_LSB_FIRST);
  }
  QCONV_ASSIGN_OR_RETURN(const std::vector<double> numbers, ToDoubles(array));
  const auto signless = std::ranges::find_if(
      numbers, [](double number) { return number == 0 || std::isnan(number); });
  if (signless != numbers.end()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "got ", *signless, " at element ", signless - numbers.begin(),
        ", expected a number with a sign; save w > 0 or w >= 0 instead"));
  }
  return PackBits(numbers, array.shape, LayoutFor(array.shape, layout));
}

template <typename T>
absl::Status NotA(std::string_view got) {
  return absl::InvalidArgumentError(absl::StrCat(
      "got ", got, ", expected ",
      std::is_integral_v<T> ? "32-bit integers" : "float32 numbers"));
}

template <typename T>
absl::StatusOr<std::vector<T>> NumbersInFile(const std::string& path) {
  QCONV_ASSIGN_OR_RETURN(const Array array, ReadNpy(path));
  // Frameworks keep per-channel values in shapes such as (O, 1, 1, 1).
  const auto long_axes =
      std::ranges::count_if(array.shape, [](int64_t size) { return size > 1; });
  if (long_axes > 1 || array.data.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": shape: got ", ShapeText(array.shape),
                     ", expected one value or a list"));
  }
  const absl::StatusOr<std::vector<double>> doubles = ToDoubles(array);
  if (!doubles.ok()) return About(path, doubles.status());
  std::vector<T> numbers;
  for (const double number : *doubles) {
    const bool in_range = number >= std::numeric_limits<T>::lowest() &&
                          number <= std::numeric_limits<T>::max();
    if (!in_range || (std::is_integral_v<T> && number != std::trunc(number))) {
      return About(path, NotA<T>(absl::StrFormat("%.17g", number)));
    }
    numbers.push_back(static_cast<T>(number));
  }
  return numbers;
}

bool ParseNumber(std::string_view text, float* number) {
  return absl::SimpleAtof(text, number);
}
bool ParseNumber(std::string_view text, int32_t* number) {
  return absl::SimpleAtoi(text, number);
}

template <typename T>
absl::StatusOr<std::vector<T>> NumbersInText(std::string_view text) {
  std::vector<T> numbers;
  for (const std::string_view word : absl::StrSplit(text, ',')) {
    if (!ParseNumber(word, &numbers.emplace_back()))
      return NotA<T>(Quoted(word));
  }
  return numbers;
}

}  // namespace

absl::StatusOr<v1::Tensor> ToTensor(Array array, v1::Layout layout,
                                    int64_t channels, v1::BitOrder order) {
  if (array.dtype == kBool) return BoolsToTensor(array, layout, order);
  const auto* const type =
      std::ranges::find(kTensorTypes, array.dtype, &TensorType::dtype);
  if (type == std::end(kTensorTypes)) {
    const auto name = [](std::string* out, const TensorType& known) {
      out->append(known.dtype.Name());
    };
    return absl::InvalidArgumentError(absl::StrCat(
        "dtype: got ", array.dtype.Name(), ", expected one of ",
        absl::StrJoin(kTensorTypes, ", ", name), "; convert it with astype()"));
  }
  std::vector<int64_t>& shape = array.shape;
  if (layout == v1::LAYOUT_NC4HW4 && shape.size() > 1) {
    QCONV_RETURN_IF_ERROR(CheckNc4hw4(array, channels));
    shape = {shape[0], channels, shape[2], shape[3]};
  }
  v1::Tensor tensor;
  tensor.set_data_type(type->data_type);
  tensor.mutable_shape()->Assign(shape.begin(), shape.end());
  tensor.set_layout(LayoutFor(shape, layout));
  tensor.set_data(std::move(array.data));
  return tensor;
}

absl::StatusOr<Array> ToArray(const v1::Tensor& tensor) {
  const auto* const type = std::ranges::find(kTensorTypes, tensor.data_type(),
                                             &TensorType::data_type);
  if (type == std::end(kTensorTypes)) {
    return absl::UnimplementedError(absl::StrCat(
        "no NumPy type holds ", v1::DataType_Name(tensor.data_type())));
  }
  std::vector<int64_t> shape(tensor.shape().begin(), tensor.shape().end());
  if (tensor.layout() == v1::LAYOUT_NC4HW4 && shape.size() == 4) {
    shape = {shape[0], CeilDiv(shape[1], 4), shape[2], shape[3], 4};
  }
  Array array = {type->dtype, std::move(shape), tensor.data()};
  if (type->dtype == kBool) {
    QCONV_ASSIGN_OR_RETURN(const std::vector<int8_t> signs, UnpackBits(tensor));
    array.data.resize(signs.size());
    std::ranges::transform(signs, array.data.begin(), [](int8_t sign) {
      return static_cast<char>(sign > 0);
    });
  }
  if (std::ssize(array.data) == DataBytes(array)) return array;
  return absl::InternalError("the server's tensor does not fill its shape");
}

absl::StatusOr<std::vector<double>> ToDoubles(const Array& array) {
  const Dtype dtype = array.dtype;
  if (dtype == Dtype{'i', 1}) return Widen<int8_t>(array.data);
  if (dtype == Dtype{'i', 2}) return Widen<int16_t>(array.data);
  if (dtype == Dtype{'i', 4}) return Widen<int32_t>(array.data);
  if (dtype == Dtype{'i', 8}) return Widen<int64_t>(array.data);
  if (dtype == Dtype{'u', 1}) return Widen<uint8_t>(array.data);
  if (dtype == Dtype{'u', 2}) return Widen<uint16_t>(array.data);
  if (dtype == Dtype{'u', 4}) return Widen<uint32_t>(array.data);
  if (dtype == Dtype{'u', 8}) return Widen<uint64_t>(array.data);
  if (dtype == Dtype{'f', 2}) return Widen<_Float16>(array.data);
  if (dtype == Dtype{'f', 4}) return Widen<float>(array.data);
  if (dtype == Dtype{'f', 8}) return Widen<double>(array.data);
  return absl::InvalidArgumentError(absl::StrCat(
      "dtype: got ", dtype.Name(), ", expected integers or floats"));
}

absl::StatusOr<v1::Tensor> ReadTensor(const std::string& path,
                                      v1::Layout layout, int64_t channels,
                                      v1::BitOrder order) {
  QCONV_ASSIGN_OR_RETURN(Array array, ReadNpy(path));
  absl::StatusOr<v1::Tensor> tensor =
      ToTensor(std::move(array), layout, channels, order);
  if (!tensor.ok()) return About(path, tensor.status());
  return tensor;
}

absl::StatusOr<v1::Tensor> ReadSigns(const std::string& path,
                                     v1::Layout layout) {
  QCONV_ASSIGN_OR_RETURN(const Array array, ReadNpy(path));
  absl::StatusOr<v1::Tensor> tensor = SignsToTensor(array, layout);
  if (!tensor.ok()) return About(path, tensor.status());
  return tensor;
}

absl::Status WriteTensor(const std::string& path, const v1::Tensor& tensor) {
  const absl::StatusOr<Array> array = ToArray(tensor);
  if (!array.ok()) return About(path, array.status());
  return WriteFile(path, {NpyHeader(array->dtype, array->shape), array->data});
}

template <typename T>
absl::StatusOr<std::vector<T>> ReadNumbers(std::string_view flag,
                                           const std::string& text) {
  if (text.empty()) return std::vector<T>();
  absl::StatusOr<std::vector<T>> numbers =
      text.ends_with(".npy") ? NumbersInFile<T>(text) : NumbersInText<T>(text);
  if (!numbers.ok()) return About(flag, numbers.status());
  return numbers;
}

template absl::StatusOr<std::vector<float>> ReadNumbers(std::string_view,
                                                        const std::string&);
template absl::StatusOr<std::vector<int32_t>> ReadNumbers(std::string_view,
                                                          const std::string&);

}  // namespace qconv::cli
