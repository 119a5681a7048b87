#include "server/transport/message_builder.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/support/priority.h"

namespace qconv::server {
namespace {

constexpr int64_t kFirstBlockBytes = 4 << 10;
// As large as gRPC's buffers, so that MemoryRelief takes the two for one. The
// slice's own header fits beside it.
constexpr int64_t kLargestBlockBytes = (64 << 10) - 128;
// Larger messages leave the last of the quota to those up to this size.
constexpr int64_t kSmallMessageBytes = 1 << 20;

}  // namespace

absl::Status CheckMessageSize(int64_t size, int64_t max_bytes) {
  if (size <= max_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "the request is larger than --max_message_bytes, which is ", max_bytes));
}

absl::StatusOr<std::span<uint8_t>> MessageBuilder::Room() {
  if (!room_.empty()) return room_;
  const int64_t bytes = std::clamp(size_, kFirstBlockBytes, kLargestBlockBytes);
  QCONV_RETURN_IF_ERROR(memory_.Grow(
      bytes, size_ < kSmallMessageBytes ? Priority::kHigh : Priority::kNormal));
  const grpc::Slice& block = blocks_.emplace_back(static_cast<size_t>(bytes));
  room_ = {const_cast<uint8_t*>(block.begin()), block.size()};
  return room_;
}

absl::Status MessageBuilder::Commit(size_t count) {
  room_ = room_.subspan(count);
  size_ += static_cast<int64_t>(count);
  return CheckMessageSize(size_, max_bytes_);
}

grpc::ByteBuffer MessageBuilder::Take() {
  if (!blocks_.empty()) {
    blocks_.back() =
        blocks_.back().sub(0, blocks_.back().size() - room_.size());
  }
  const grpc::ByteBuffer message(blocks_.data(), blocks_.size());
  blocks_.clear();
  return message;
}

}  // namespace qconv::server
