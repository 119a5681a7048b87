#include "tests/fuzz/message_editor.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "proto/convert/convert.h"

namespace qconv::fuzz {
namespace {

using Field = google::protobuf::FieldDescriptor;
using google::protobuf::DynamicCastMessage;
using google::protobuf::Message;
using google::protobuf::Reflection;

constexpr int64_t kMaxTensorBytes = 1 << 14;

// Gives zeros once the bytes are used up.
class Choices {
 public:
  explicit Choices(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }

  std::string_view Bytes(size_t count) {
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }

  int Below(int bound) {
    return empty() ? 0 : static_cast<uint8_t>(Bytes(1).front()) % bound;
  }

  // Small, or beside a power of two, where the limits are.
  int64_t Integer() {
    const int kind = Below(256);
    if (kind < 128) return kind % 16 - 1;
    if (kind < 160) return Below(256);
    const uint64_t power = uint64_t{1} << Below(64);
    const uint64_t value = power + kind % 3 - 1;
    return static_cast<int64_t>(kind < 232 ? value : -value);
  }

  float Float() {
    if (Below(2) == 0) {
      const auto mantissa = static_cast<float>(Integer());
      return std::ldexp(mantissa, -Below(16));
    }
    uint32_t bits = 0;
    for (int i = 0; i < 4; ++i) bits = bits << 8 | Below(256);
    return std::bit_cast<float>(bits);
  }

 private:
  std::string_view rest_;
};

void EditField(Choices& choices, Message& message);

// Sets a singular field, or appends to a repeated one.
void Put(Choices& choices, Message& message, const Field* field) {
  using R = Reflection;
  const R* const reflection = message.GetReflection();
  const bool add = field->is_repeated();
  const auto put = [&](auto method, auto value) {
    (reflection->*method)(&message, field, std::move(value));
  };
  switch (field->cpp_type()) {
    case Field::CPPTYPE_INT32:
      put(add ? &R::AddInt32 : &R::SetInt32,
          static_cast<int32_t>(choices.Integer()));
      break;
    case Field::CPPTYPE_INT64:
      put(add ? &R::AddInt64 : &R::SetInt64, choices.Integer());
      break;
    case Field::CPPTYPE_FLOAT:
      put(add ? &R::AddFloat : &R::SetFloat, choices.Float());
      break;
    case Field::CPPTYPE_DOUBLE:
      put(add ? &R::AddDouble : &R::SetDouble, double{choices.Float()});
      break;
    case Field::CPPTYPE_BOOL:
      put(add ? &R::AddBool : &R::SetBool, true);
      break;
    case Field::CPPTYPE_ENUM:
      put(add ? &R::AddEnumValue : &R::SetEnumValue,
          choices.Below(field->enum_type()->value_count() + 1));
      break;
    case Field::CPPTYPE_STRING: {
      // The seeds name their tensors by these letters.
      std::string name(1, static_cast<char>('a' + choices.Below(8)));
      if (add) {
        reflection->AddString(&message, field, std::move(name));
      } else {
        reflection->SetString(&message, field, std::move(name));
      }
      break;
    }
    default:
      EditField(choices, add ? *reflection->AddMessage(&message, field)
                             : *reflection->MutableMessage(&message, field));
  }
}

void EditField(Choices& choices, Message& message) {
  const Reflection* const reflection = message.GetReflection();
  const Field* const field = message.GetDescriptor()->field(
      choices.Below(message.GetDescriptor()->field_count()));
  const int action = choices.Below(16);
  if (action == 15) return reflection->ClearField(&message, field);
  const int size =
      field->is_repeated() ? reflection->FieldSize(message, field) : 0;
  if (size == 0 || action == 14) return Put(choices, message, field);

  const int index = choices.Below(size);
  if (field->cpp_type() == Field::CPPTYPE_MESSAGE && action < 12) {
    return EditField(
        choices, *reflection->MutableRepeatedMessage(&message, field, index));
  }
  if (action == 13) {
    return reflection->SwapElements(&message, field, index, size - 1);
  }
  // Replaces the element by a new one, or by the last.
  if (action != 12) Put(choices, message, field);
  reflection->SwapElements(&message, field, index,
                           reflection->FieldSize(message, field) - 1);
  reflection->RemoveLast(&message, field);
}

void Visit(Message& message, absl::FunctionRef<void(Message&)> visit) {
  visit(message);
  const Reflection* const reflection = message.GetReflection();
  std::vector<const Field*> fields;
  reflection->ListFields(message, &fields);
  for (const Field* field : fields) {
    if (field->cpp_type() != Field::CPPTYPE_MESSAGE) continue;
    if (!field->is_repeated()) {
      Visit(*reflection->MutableMessage(&message, field), visit);
      continue;
    }
    for (int i = 0; i < reflection->FieldSize(message, field); ++i) {
      Visit(*reflection->MutableRepeatedMessage(&message, field, i), visit);
    }
  }
}

// Changes one size in every shape, so that the shapes still agree.
void Resize(Choices& choices, Message& message) {
  const int64_t from = choices.Below(16);
  const int64_t to = choices.Integer();
  Visit(message, [from, to](Message& part) {
    if (auto* tensor = DynamicCastMessage<v1::Tensor>(&part)) {
      std::ranges::replace(*tensor->mutable_shape(), from, to);
    } else if (auto* info = DynamicCastMessage<v1::TensorInfo>(&part)) {
      std::ranges::replace(*info->mutable_shape(), from, to);
    }
  });
}

void FitData(Message& message, std::minstd_rand& rng) {
  auto* const tensor = DynamicCastMessage<v1::Tensor>(&message);
  if (tensor == nullptr || !tensor->data().empty() ||
      !CheckKnownFields(*tensor).ok()) {
    return;
  }
  const TensorInfo info = FromProto(*tensor).info;
  if (!CheckTensorInfo(info, TensorRole::kActivation, "").ok() &&
      !CheckTensorInfo(info, TensorRole::kWeights, "").ok()) {
    return;
  }
  if (ByteSize(info) > kMaxTensorBytes) return;
  tensor->mutable_data()->resize(ByteSize(info));
  std::ranges::generate(*tensor->mutable_data(),
                        [&rng] { return static_cast<char>(rng() >> 8); });
}

}  // namespace

bool EditMessage(std::string_view edits, Message& message) {
  Choices choices(edits);
  std::minstd_rand rng(choices.Below(256));
  while (!choices.empty()) {
    const int kind = choices.Below(16);
    if (kind < 12) {
      EditField(choices, message);
    } else if (kind < 15) {
      Resize(choices, message);
    } else if (!message.MergeFromString(choices.Bytes(choices.Below(256)))) {
      return false;
    }
  }
  Visit(message, [&rng](Message& part) { FitData(part, rng); });
  return true;
}

}  // namespace qconv::fuzz
