#include "server/transport/compression.h"

#include <zlib.h>

#include <array>
#include <new>
#include <span>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
#include "base/status_macros.h"
#include "grpc/byte_buffer.h"
#include "grpcpp/support/slice.h"
#include "server/transport/message_builder.h"
#include "server/transport/wire.h"

namespace qconv::server {
namespace {

class Inflater {
 public:
  explicit Inflater(const grpc::ByteBuffer& message)
      : slices_(SlicesOf(message)) {
    constexpr int kGzipOrZlib = 32;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipOrZlib) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  bool done() const { return result_ != Z_OK; }

  // Fills `room` unless it is done first. Returns how much it has written.
  size_t Fill(std::span<uint8_t> room) {
    stream_.next_out = room.data();
    stream_.avail_out = room.size();
    while (!done() && stream_.avail_out > 0) {
      Feed();
      result_ = inflate(&stream_, Z_NO_FLUSH);
    }
    return room.size() - stream_.avail_out;
  }

  // Once it is done.
  absl::Status CheckWhole() {
    Feed();
    if (result_ == Z_STREAM_END && stream_.avail_in == 0) {
      return absl::OkStatus();
    }
    return absl::InvalidArgumentError(
        "the compressed request is damaged, cut off or extended; expected gzip "
        "or zlib");
  }

 private:
  void Feed() {
    while (stream_.avail_in == 0 && next_ < slices_.size()) {
      stream_.next_in = const_cast<uint8_t*>(slices_[next_].begin());
      stream_.avail_in = slices_[next_++].size();
    }
  }

  const std::vector<grpc::Slice> slices_;
  size_t next_ = 0;
  z_stream stream_ = {};
  int result_ = Z_OK;
};

}  // namespace

bool IsCompressed(grpc::ByteBuffer& message) {
  // Only the C type tells. ByteBuffer is a pointer to it, and nothing else.
  static_assert(std::is_standard_layout_v<grpc::ByteBuffer> &&
                sizeof(grpc::ByteBuffer) == sizeof(void*));
  const auto* const buffer = *reinterpret_cast<grpc_byte_buffer**>(&message);
  return buffer != nullptr &&
         buffer->data.raw.compression != GRPC_COMPRESS_NONE;
}

absl::Status Expand(grpc::ByteBuffer& message, int64_t max_bytes,
                    Reservation& memory) {
  Inflater inflater(message);
  MessageBuilder builder(memory, max_bytes);
  while (!inflater.done()) {
    QCONV_ASSIGN_OR_RETURN(const std::span<uint8_t> room, builder.Room());
    QCONV_RETURN_IF_ERROR(builder.Commit(inflater.Fill(room)));
  }
  QCONV_RETURN_IF_ERROR(inflater.CheckWhole());
  message = builder.Take();
  memory.Resize(static_cast<int64_t>(message.Length()));
  return absl::OkStatus();
}

grpc::ByteBuffer ExpandStart(const grpc::ByteBuffer& message) {
  std::array<uint8_t, 4 << 10> start{};
  const grpc::Slice slice(start.data(), Inflater(message).Fill(start));
  return {&slice, 1};
}

}  // namespace qconv::server
