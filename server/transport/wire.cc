#include "server/transport/wire.h"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream.h"
#include "utf8_validity.h"

namespace qconv::server {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::io::CodedInputStream;

// The low three bits of a tag. The others are the field's number.
enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
constexpr int kWireTypeBits = 3;

// What a parsed message may take beside its `bytes` fields. The largest graph
// of the smallest layers needs about 25 times its encoded size.
constexpr int64_t kBaseBudgetBytes = 1 << 20;
constexpr int64_t kBudgetPerByte = 32;
constexpr int64_t kMaxBudgetBytes = 64 << 20;
// What parts of it are taken to cost.
constexpr int64_t kMessageBytes = 128;
constexpr int64_t kFieldBytes = 32;
constexpr int64_t kNumberBytes = 8;

constexpr int kMaxPeekedFields = 1024;

// Each time that this much of a field has been copied, the buffers that it came
// in go back to the system, so that a very large tensor is never held twice.
constexpr int64_t kTrimBytes = 32 << 20;

void AppendVarint(uint64_t value, std::string& out) {
  std::array<uint8_t, 10> bytes{};
  uint8_t* const end =
      google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(
          value, bytes.data());
  out.append(bytes.data(), end);
}

// What precedes a field's bytes.
struct FieldHeader {
  uint32_t tag = 0;
  // A varint field's value, or a delimited field's length.
  uint64_t varint = 0;
  // The bytes that follow.
  int length = 0;

  int number() const { return static_cast<int>(tag >> kWireTypeBits); }
  uint32_t wire_type() const { return tag % (1 << kWireTypeBits); }
};

// Lets go of each slice once it has been read.
class SliceStream final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  explicit SliceStream(const grpc::ByteBuffer& bytes)
      : slices_(SlicesOf(bytes)) {}

  bool Next(const void** data, int* size) override {
    while (index_ < slices_.size() && offset_ == slices_[index_].size()) {
      slices_[index_++] = grpc::Slice();
      offset_ = 0;
    }
    if (index_ == slices_.size()) return false;
    *data = slices_[index_].begin() + offset_;
    *size = static_cast<int>(slices_[index_].size() - offset_);
    offset_ += *size;
    position_ += *size;
    return true;
  }

  void BackUp(int count) override {
    offset_ -= count;
    position_ -= count;
  }

  bool Skip(int count) override {
    const void* data = nullptr;
    for (int size = 0; count > 0; count -= size) {
      if (!Next(&data, &size)) return false;
    }
    BackUp(-count);
    return true;
  }

  int64_t ByteCount() const override { return position_; }

 private:
  std::vector<grpc::Slice> slices_;
  size_t index_ = 0;
  // In that slice, and in the whole.
  size_t offset_ = 0;
  int64_t position_ = 0;
};

class FieldReader {
 public:
  explicit FieldReader(grpc::ByteBuffer& bytes)
      : slices_(bytes), input_(&slices_) {
    input_.PushLimit(static_cast<int>(bytes.Length()));
  }

  CodedInputStream& input() { return input_; }
  bool AtEnd() const { return input_.BytesUntilLimit() <= 0; }

  // False unless a whole field lies before the end of the current message.
  bool ReadHeader(FieldHeader& header) {
    header = {.tag = input_.ReadTagNoLastTag()};
    uint64_t length = 0;
    switch (header.wire_type()) {
      case kVarint:
      case kDelimited:
        if (!input_.ReadVarint64(&header.varint)) return false;
        if (header.wire_type() == kDelimited) length = header.varint;
        break;
      case kFixed64:
        length = sizeof(uint64_t);
        break;
      case kFixed32:
        length = sizeof(uint32_t);
        break;
      default:
        return false;
    }
    header.length = static_cast<int>(length);
    return header.number() != 0 &&
           std::cmp_less_equal(length, input_.BytesUntilLimit());
  }

  // CodedInputStream::ReadString cannot append.
  bool Append(int length, std::string& out) {
    out.reserve(out.size() + length);
    for (int64_t untrimmed = 0; length > 0;) {
      if (untrimmed > kTrimBytes) {
        malloc_trim(0);
        untrimmed = 0;
      }
      const void* data = nullptr;
      int size = 0;
      if (!input_.GetDirectBufferPointer(&data, &size)) return false;
      size = std::min(size, length);
      out.append(static_cast<const char*>(data), size);
      input_.Skip(size);
      length -= size;
      untrimmed += size;
    }
    return true;
  }

 private:
  SliceStream slices_;
  CodedInputStream input_;
};

// Descends into messages and reads `bytes` fields itself. Every other field is
// charged for and then left to the generated parser.
class Parser {
 public:
  explicit Parser(grpc::ByteBuffer& bytes)
      : reader_(bytes),
        budget_(std::min(
            kMaxBudgetBytes,
            kBaseBudgetBytes +
                kBudgetPerByte * static_cast<int64_t>(bytes.Length()))) {}

  int64_t spent() const { return spent_; }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the schema, which is finite.
  absl::Status Parse(Message& message) {
    while (!reader_.AtEnd()) {
      FieldHeader header;
      if (!reader_.ReadHeader(header)) return Malformed(message);
      const FieldDescriptor* const field =
          header.wire_type() == kDelimited
              ? message.GetDescriptor()->FindFieldByNumber(header.number())
              : nullptr;
      if (field != nullptr && field->type() == FieldDescriptor::TYPE_MESSAGE) {
        QCONV_RETURN_IF_ERROR(Charge(kMessageBytes, message));
        QCONV_RETURN_IF_ERROR(MergePending(message));
        const auto outer = reader_.input().PushLimit(header.length);
        QCONV_RETURN_IF_ERROR(Parse(Child(message, *field)));
        reader_.input().PopLimit(outer);
      } else if (field != nullptr &&
                 field->type() == FieldDescriptor::TYPE_BYTES) {
        QCONV_RETURN_IF_ERROR(ReadBytes(header, *field, message));
      } else {
        QCONV_RETURN_IF_ERROR(Defer(header, field, message));
      }
    }
    return MergePending(message);
  }

 private:
  static absl::Status Malformed(const Message& message) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the request does not parse as ", message.GetTypeName(),
        ": it is damaged or cut off, or has text that is not UTF-8"));
  }

  static Message& Child(Message& message, const FieldDescriptor& field) {
    const auto& reflection = *message.GetReflection();
    return field.is_repeated() ? *reflection.AddMessage(&message, &field)
                               : *reflection.MutableMessage(&message, &field);
  }

  absl::Status ReadBytes(const FieldHeader& header,
                         const FieldDescriptor& field, Message& message) {
    QCONV_RETURN_IF_ERROR(Charge(kFieldBytes, message));
    QCONV_RETURN_IF_ERROR(MergePending(message));
    std::string value;
    if (!reader_.Append(header.length, value)) return Malformed(message);
    if (field.is_repeated()) {
      message.GetReflection()->AddString(&message, &field, std::move(value));
    } else {
      message.GetReflection()->SetString(&message, &field, std::move(value));
    }
    return absl::OkStatus();
  }

  // `field` is null unless it is known and delimited.
  absl::Status Defer(const FieldHeader& header, const FieldDescriptor* field,
                     const Message& message) {
    const bool delimited = header.wire_type() == kDelimited;
    QCONV_RETURN_IF_ERROR(Charge(
        delimited ? kFieldBytes + header.length : 2 * kNumberBytes, message));
    AppendVarint(header.tag, pending_);
    if (delimited || header.wire_type() == kVarint) {
      AppendVarint(header.varint, pending_);
    }
    if (!reader_.Append(header.length, pending_)) return Malformed(message);
    if (field == nullptr || !field->is_packable() ||
        field->type() == FieldDescriptor::TYPE_FLOAT) {
      return absl::OkStatus();
    }
    // Packed integers widen. Each ends in a byte whose top bit is clear.
    const auto count =
        std::count_if(pending_.end() - header.length, pending_.end(),
                      [](uint8_t byte) { return byte < 0x80; });
    return Charge(count * kNumberBytes, message);
  }

  // Fields are merged in their order, which decides between those of a oneof.
  absl::Status MergePending(Message& message) {
    if (pending_.empty()) return absl::OkStatus();
    if (!message.MergeFromString(pending_)) return Malformed(message);
    pending_.clear();
    return absl::OkStatus();
  }

  absl::Status Charge(int64_t bytes, const Message& message) {
    spent_ += bytes;
    if (spent_ <= budget_) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat(
        "the request has too many fields: parsing them passes its limit of ",
        budget_, " bytes in ", message.GetTypeName()));
  }

  FieldReader reader_;
  const int64_t budget_;
  int64_t spent_ = 0;
  // The current message's deferred fields, encoded.
  std::string pending_;
};

}  // namespace

std::vector<grpc::Slice> SlicesOf(const grpc::ByteBuffer& bytes) {
  std::vector<grpc::Slice> slices;
  if (!bytes.Dump(&slices).ok()) slices.clear();
  return slices;
}

absl::StatusOr<int64_t> ParseMessage(grpc::ByteBuffer& bytes,
                                     Message& message) {
  Parser parser(bytes);
  bytes.Clear();
  QCONV_RETURN_IF_ERROR(parser.Parse(message));
  return parser.spent();
}

int64_t PeekInteger(grpc::ByteBuffer& bytes, int number) {
  FieldReader reader(bytes);
  FieldHeader header;
  uint64_t value = 0;
  for (int i = 0; i < kMaxPeekedFields && reader.ReadHeader(header); ++i) {
    if (header.number() == number && header.wire_type() == kVarint) {
      value = header.varint;
    }
    reader.input().Skip(header.length);
  }
  return static_cast<int64_t>(value);
}

std::string PeekString(grpc::ByteBuffer& bytes, int number) {
  FieldReader reader(bytes);
  FieldHeader header;
  std::string value;
  for (int i = 0; i < kMaxPeekedFields && reader.ReadHeader(header); ++i) {
    if (header.number() == number && header.wire_type() == kDelimited) {
      reader.input().ReadString(&value, header.length);
    } else {
      reader.input().Skip(header.length);
    }
  }
  return utf8_range::IsStructurallyValid(value) ? value : "";
}

WireMessage::WireMessage(const Message& message) {
  Add(grpc::Slice(message.SerializeAsString()));
}

void WireMessage::AddField(int number, grpc::Slice bytes) {
  AddFieldHeader(number, bytes.size());
  Add(std::move(bytes));
}

void WireMessage::AddField(int number, WireMessage message) {
  AddFieldHeader(number, message.size_);
  for (grpc::Slice& slice : message.slices_) Add(std::move(slice));
}

std::string_view WireMessage::head() const {
  const grpc::Slice& first = slices_.front();
  return {reinterpret_cast<const char*>(first.begin()), first.size()};
}

void WireMessage::AddFieldHeader(int number, uint64_t length) {
  std::string header;
  AppendVarint(number << kWireTypeBits | kDelimited, header);
  AppendVarint(length, header);
  Add(grpc::Slice(header));
}

void WireMessage::Add(grpc::Slice slice) {
  size_ += slice.size();
  slices_.push_back(std::move(slice));
}

}  // namespace qconv::server
