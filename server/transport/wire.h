// Protocol Buffers on gRPC's buffers, without the copies of tensor bytes and
// the unbounded memory that the generated code would bring.

#ifndef QCONV_SERVER_TRANSPORT_WIRE_H_
#define QCONV_SERVER_TRANSPORT_WIRE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/slice.h"

namespace qconv::server {

// They share the memory of `bytes`.
std::vector<grpc::Slice> SlicesOf(const grpc::ByteBuffer& bytes);

// Parses `bytes` into `message`, copying each `bytes` field once, and empties
// them. Returns an estimate of the memory that the other fields take, and stops
// as soon as that is out of proportion to `bytes`.
absl::StatusOr<int64_t> ParseMessage(grpc::ByteBuffer& bytes,
                                     google::protobuf::Message& message);

// The integer field `number` of a message that may be damaged further on or too
// large to parse here. 0 if it is not among the first fields.
int64_t PeekInteger(grpc::ByteBuffer& bytes, int number);

// The same for a string field, which is empty unless it is UTF-8.
std::string PeekString(grpc::ByteBuffer& bytes, int number);

// A serialized message, in pieces that are sent where they lie.
class WireMessage {
 public:
  WireMessage() = default;
  explicit WireMessage(const google::protobuf::Message& message);

  // Appends a `bytes` field or a message field.
  void AddField(int number, grpc::Slice bytes);
  void AddField(int number, WireMessage message);

  // Appends bytes as they are.
  void Add(grpc::Slice slice);

  // Of a message to which only `bytes` fields have been added: what it was made
  // from, and the content of the field that was added at `index`.
  std::string_view head() const;
  const grpc::Slice& added_field(size_t index) const {
    return slices_[2 * (index + 1)];
  }

  int64_t size() const { return static_cast<int64_t>(size_); }
  grpc::ByteBuffer ToByteBuffer() const {
    return {slices_.data(), slices_.size()};
  }

 private:
  void AddFieldHeader(int number, uint64_t length);

  std::vector<grpc::Slice> slices_;
  uint64_t size_ = 0;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_TRANSPORT_WIRE_H_
