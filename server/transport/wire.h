// Protocol Buffers on gRPC's buffers, without the copies of tensor bytes and
// the unbounded memory that the generated code would bring.

#ifndef QCONV_SERVER_TRANSPORT_WIRE_H_
#define QCONV_SERVER_TRANSPORT_WIRE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/slice.h"

namespace qconv::server {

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

  grpc::ByteBuffer ToByteBuffer() const {
    return {slices_.data(), slices_.size()};
  }

 private:
  void AddFieldHeader(int number, uint64_t length);
  void Add(grpc::Slice slice);

  std::vector<grpc::Slice> slices_;
  uint64_t size_ = 0;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_TRANSPORT_WIRE_H_
