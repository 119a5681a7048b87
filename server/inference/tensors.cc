#include "server/inference/tensors.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <iterator>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/text.h"
#include "engine/tensor/errors.h"
#include "google/protobuf/descriptor.h"

namespace qconv::server {
namespace {

using Contents = inference::InferTensorContents;

constexpr int64_t kLanes = 4;  // Of NC4HW4.

struct TypeFacts {
  DataType type;
  std::string_view name;
  inference::DataType wire_type;
  // The field of Contents that holds it, or 0 if it can only be raw.
  int list;
};

constexpr TypeFacts kTypes[] = {
    {DataType::kInt8, "INT8", inference::TYPE_INT8,
     Contents::kIntContentsFieldNumber},
    {DataType::kUint8, "UINT8", inference::TYPE_UINT8,
     Contents::kUintContentsFieldNumber},
    {DataType::kInt16, "INT16", inference::TYPE_INT16,
     Contents::kIntContentsFieldNumber},
    {DataType::kInt32, "INT32", inference::TYPE_INT32,
     Contents::kIntContentsFieldNumber},
    {DataType::kInt64, "INT64", inference::TYPE_INT64,
     Contents::kInt64ContentsFieldNumber},
    {DataType::kFloat16, "FP16", inference::TYPE_FP16, 0},
    {DataType::kFloat32, "FP32", inference::TYPE_FP32,
     Contents::kFp32ContentsFieldNumber},
    {DataType::kBit, "BOOL", inference::TYPE_BOOL,
     Contents::kBoolContentsFieldNumber},
};

// `type` is that of a checked model's tensor.
const TypeFacts& FactsOf(DataType type) {
  return *std::ranges::find(kTypes, type, &TypeFacts::type);
}

int64_t ElementCount(const TensorInfo& info) {
  int64_t count = 1;
  for (const int64_t size : WireShape(info)) {
    count = SaturatingProduct({count, size});
  }
  return count;
}

template <typename T>
std::span<const uint8_t> BytesOf(
    const google::protobuf::RepeatedField<T>& values) {
  return {reinterpret_cast<const uint8_t*>(values.data()),
          values.size() * sizeof(T)};
}

template <typename Narrow, typename Wide>
absl::Status NarrowAll(const google::protobuf::RepeatedField<Wide>& values,
                       std::string_view list, std::span<uint8_t> raw) {
  using Limits = std::numeric_limits<Narrow>;
  for (int i = 0; i < values.size(); ++i) {
    if (!std::in_range<Narrow>(values[i])) {
      return WrongField(absl::StrCat(".contents.", list, "[", i, "]"),
                        values[i], +Limits::min(), " to ", +Limits::max());
    }
    const auto value = static_cast<Narrow>(values[i]);
    std::memcpy(&raw[i * sizeof(value)], &value, sizeof(value));
  }
  return absl::OkStatus();
}

}  // namespace

std::string_view WireTypeName(DataType type) { return FactsOf(type).name; }

DataType TypeOfWireName(std::string_view name) {
  const auto* const facts = std::ranges::find(kTypes, name, &TypeFacts::name);
  return facts == std::end(kTypes) ? DataType::kUnspecified : facts->type;
}

inference::DataType WireType(DataType type) { return FactsOf(type).wire_type; }

std::vector<int64_t> WireShape(const TensorInfo& info) {
  std::vector<int64_t> shape = info.shape;
  if (info.layout == Layout::kNc4hw4) {
    shape[1] = CeilDiv(shape[1], kLanes);
    shape.push_back(kLanes);
  }
  return shape;
}

int64_t WireBytes(const TensorInfo& info) {
  return info.data_type == DataType::kBit ? ElementCount(info) : ByteSize(info);
}

int64_t WireElementsPerImage(const TensorInfo& info) {
  return ElementCount(info) / info.shape.front();
}

absl::StatusOr<InferInput> DeduceInput(const TensorInfo& declared,
                                       int64_t size) {
  TensorInfo info = declared;
  if (std::find(info.shape.begin() + 1, info.shape.end(), kAnySize) !=
      info.shape.end()) {
    return WrongField(".shape", "not given", "one, as the model's is ",
                      Text(WireShape(info)));
  }
  if (info.shape.front() == kAnySize) {
    info.shape.front() = 1;
    info.shape.front() = std::max<int64_t>(1, size / WireBytes(info));
  }
  InferInput input;
  input.set_name(info.name);
  input.set_datatype(WireTypeName(info.data_type));
  for (const int64_t axis : WireShape(info)) input.add_shape(axis);
  return input;
}

absl::StatusOr<TensorInfo> ReadInfo(const InferInput& input,
                                    const TensorInfo& declared) {
  const std::string_view type = WireTypeName(declared.data_type);
  if (input.datatype() != type) {
    return WrongField(".datatype", Quoted(input.datatype()), "the model's ",
                      type);
  }
  const std::span<const int64_t> shape(input.shape().data(),
                                       input.shape_size());
  const std::vector<int64_t> expected = WireShape(declared);
  const auto fits = [](int64_t size, int64_t model_size) {
    return model_size == kAnySize ? size > 0 : size == model_size;
  };
  if (!std::ranges::equal(shape, expected, fits)) {
    return WrongField(".shape", Text(shape), "the model's ", Text(expected),
                      ", where -1 is any positive size");
  }
  TensorInfo info = declared;
  info.quantization = {};
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    if (info.shape[axis] == kAnySize) info.shape[axis] = shape[axis];
  }
  return info;
}

absl::Status CheckContents(const Contents& contents, const TensorInfo& info) {
  const TypeFacts& facts = FactsOf(info.data_type);
  if (facts.list == 0) {
    return WrongField(".contents", "used", "raw_input_contents for ",
                      facts.name);
  }
  const google::protobuf::Descriptor& lists = *Contents::descriptor();
  for (int i = 0; i < lists.field_count(); ++i) {
    const google::protobuf::FieldDescriptor* const list = lists.field(i);
    const int size = Contents::GetReflection()->FieldSize(contents, list);
    const int64_t expected =
        list->number() == facts.list ? ElementCount(info) : 0;
    if (size != expected) {
      return WrongField(absl::StrCat(".contents.", list->name()),
                        absl::StrCat(size, " values"), expected, " for ",
                        facts.name, " ", Text(WireShape(info)));
    }
  }
  return absl::OkStatus();
}

std::span<const uint8_t> RawContents(const Contents& contents, DataType type) {
  switch (type) {
    case DataType::kInt32:
      return BytesOf(contents.int_contents());
    case DataType::kInt64:
      return BytesOf(contents.int64_contents());
    case DataType::kFloat32:
      return BytesOf(contents.fp32_contents());
    case DataType::kBit:
      return BytesOf(contents.bool_contents());
    default:
      return {};
  }
}

absl::Status NarrowContents(const Contents& contents, DataType type,
                            std::span<uint8_t> raw) {
  if (type == DataType::kUint8) {
    return NarrowAll<uint8_t>(contents.uint_contents(), "uint_contents", raw);
  }
  return type == DataType::kInt8
             ? NarrowAll<int8_t>(contents.int_contents(), "int_contents", raw)
             : NarrowAll<int16_t>(contents.int_contents(), "int_contents", raw);
}

void PackBools(std::span<const uint8_t> bools, BitOrder order,
               std::span<uint8_t> bits) {
  const size_t flip = order == BitOrder::kMsbFirst ? 7 : 0;
  std::ranges::fill(bits, 0);
  for (size_t i = 0; i < bools.size(); ++i) {
    bits[i / 8] |= (bools[i] != 0 ? 1U : 0U) << ((i % 8) ^ flip);
  }
}

void UnpackBools(std::span<const uint8_t> bits, std::span<uint8_t> bools) {
  for (size_t i = 0; i < bools.size(); ++i) {
    bools[i] = (bits[i / 8] >> (i % 8)) & 1U;
  }
}

}  // namespace qconv::server
