#include "proto/convert/model_id.h"

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "google/protobuf/descriptor.h"
#include "openssl/evp.h"
#include "openssl/sha.h"
#include "proto/convert/convert.h"

namespace qconv {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

class Sha256 {
 public:
  Sha256() { CHECK(EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr)); }

  void AddWord(uint64_t word) {
    static_assert(std::endian::native == std::endian::little);
    CHECK(EVP_DigestUpdate(context_.get(), &word, sizeof(word)));
  }

  void AddString(std::string_view text) {
    AddWord(text.size());
    CHECK(EVP_DigestUpdate(context_.get(), text.data(), text.size()));
  }

  std::string Finish() {
    std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
    CHECK(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr));
    return absl::BytesToHexString(std::string(digest.begin(), digest.end()));
  }

 private:
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{
      EVP_MD_CTX_new(), &EVP_MD_CTX_free};
};

// NOLINTBEGIN(misc-no-recursion): as deep as the schema, which is finite.

// The fields of `message` that belong to its canonical form, by number.
std::vector<const FieldDescriptor*> CanonicalFields(const Message& message) {
  const Reflection& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  std::erase_if(fields, [&](const FieldDescriptor* field) {
    if (field->containing_type() == v1::Model::descriptor()) {
      return field->number() == v1::Model::kNameFieldNumber ||
             field->number() == v1::Model::kFormatVersionFieldNumber ||
             field->number() == v1::Model::kFileDigestFieldNumber;
    }
    // An empty message means what an absent one does, unless it selects from a
    // oneof, is declared `optional` (a oneof of one), or is a tensor, which is
    // then an error.
    return field->message_type() != nullptr && !field->is_repeated() &&
           field->containing_oneof() == nullptr &&
           field->message_type() != v1::Tensor::descriptor() &&
           CanonicalFields(reflection.GetMessage(message, field)).empty();
  });
  return fields;
}

void AddMessage(const Message& message, Sha256& hash);

// `index` is that of an element, if `field` is repeated.
void AddValue(const Message& message, const FieldDescriptor* field, int index,
              Sha256& hash) {
  const Reflection& reflection = *message.GetReflection();
  const auto get = [&](auto single, auto repeated) -> decltype(auto) {
    return field->is_repeated() ? (reflection.*repeated)(message, field, index)
                                : (reflection.*single)(message, field);
  };
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return hash.AddWord(
          get(&Reflection::GetInt32, &Reflection::GetRepeatedInt32));
    case FieldDescriptor::CPPTYPE_INT64:
      return hash.AddWord(
          get(&Reflection::GetInt64, &Reflection::GetRepeatedInt64));
    case FieldDescriptor::CPPTYPE_UINT32:
      return hash.AddWord(
          get(&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32));
    case FieldDescriptor::CPPTYPE_UINT64:
      return hash.AddWord(
          get(&Reflection::GetUInt64, &Reflection::GetRepeatedUInt64));
    case FieldDescriptor::CPPTYPE_ENUM:
      return hash.AddWord(
          get(&Reflection::GetEnumValue, &Reflection::GetRepeatedEnumValue));
    case FieldDescriptor::CPPTYPE_BOOL:
      return hash.AddWord(
          get(&Reflection::GetBool, &Reflection::GetRepeatedBool) ? 1 : 0);
    case FieldDescriptor::CPPTYPE_FLOAT:
      return hash.AddWord(std::bit_cast<uint32_t>(
          get(&Reflection::GetFloat, &Reflection::GetRepeatedFloat)));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return hash.AddWord(std::bit_cast<uint64_t>(
          get(&Reflection::GetDouble, &Reflection::GetRepeatedDouble)));
    case FieldDescriptor::CPPTYPE_STRING: {
      std::string scratch;
      return hash.AddString(
          field->is_repeated()
              ? reflection.GetRepeatedStringReference(message, field, index,
                                                      &scratch)
              : reflection.GetStringReference(message, field, &scratch));
    }
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return AddMessage(
          field->is_repeated()
              ? reflection.GetRepeatedMessage(message, field, index)
              : reflection.GetMessage(message, field),
          hash);
  }
}

void AddMessage(const Message& message, Sha256& hash) {
  for (const FieldDescriptor* field : CanonicalFields(message)) {
    const int count = field->is_repeated()
                          ? message.GetReflection()->FieldSize(message, field)
                          : 1;
    hash.AddWord(field->number());
    hash.AddWord(count);
    for (int i = 0; i < count; ++i) AddValue(message, field, i, hash);
  }
  hash.AddWord(0);
}

// NOLINTEND(misc-no-recursion)

}  // namespace

absl::StatusOr<std::string> ModelId(const v1::Model& model) {
  QCONV_RETURN_IF_ERROR(CheckKnownFields(model));
  Sha256 hash;
  AddMessage(model, hash);
  return hash.Finish();
}

std::string LayerId(const v1::TensorInfo& input, const Message& layer) {
  Sha256 hash;
  AddMessage(input, hash);
  AddMessage(layer, hash);
  return absl::StrCat(layer.GetDescriptor()->name(), "/", hash.Finish());
}

}  // namespace qconv
