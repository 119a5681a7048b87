#include "server/http/json_document.h"

#include <new>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/byte_order_mark.h"
#include "boost/json/error.hpp"
#include "boost/json/stream_parser.hpp"
#include "engine/support/overload.h"

namespace qconv::server {
namespace {

// The envelope, and the axes of a tensor, with room to spare.
constexpr size_t kMaxDepth = 32;

}  // namespace

absl::Status JsonDocument::Parse(std::span<const grpc::Slice> text) {
  boost::json::parse_options options;
  options.max_depth = kMaxDepth;
  options.numbers = boost::json::number_precision::precise;
  // Python writes them.
  options.allow_infinity_and_nan = true;
  boost::system::error_code error;
  size_t position = 0;
  const absl::Status fitted = UnlessOutOfMemory([&] {
    boost::json::stream_parser parser(&counted_, options);
    parser.reset(&arena_);
    for (const grpc::Slice& slice : text) {
      std::string_view piece(reinterpret_cast<const char*>(slice.begin()),
                             slice.size());
      if (position == 0 && absl::ConsumePrefix(&piece, kByteOrderMark))
        position = kByteOrderMark.size();
      position += parser.write(piece.data(), piece.size(), error);
      if (error) return absl::OkStatus();
    }
    parser.finish(error);
    if (!error) root_ = parser.release();
    return absl::OkStatus();
  });
  if (!fitted.ok())
    return counted_.refusal().ok() ? fitted : counted_.refusal();
  if (!error) return absl::OkStatus();
  if (error == boost::json::error::too_deep) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the body's JSON is nested more than ", kMaxDepth, " deep"));
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "the body is not JSON in UTF-8: ", error.message(), " at byte ", position,
      "; binary tensors need the header Inference-Header-Content-Length"));
}

void* JsonDocument::CountedMemory::do_allocate(size_t bytes,
                                               size_t /*alignment*/) {
  const auto size = static_cast<int64_t>(bytes);
  refusal_ =
      size <= max_bytes_ - used_bytes_
          ? memory_.Grow(size)
          : absl::ResourceExhaustedError(absl::StrCat(
                "the body's JSON takes more than ", max_bytes_,
                " bytes once parsed; send large tensors as binary data"));
  if (!refusal_.ok()) throw std::bad_alloc();
  used_bytes_ += size;
  return operator new(bytes);
}

void JsonDocument::CountedMemory::do_deallocate(void* block, size_t bytes,
                                                size_t /*alignment*/) {
  operator delete(block);
  used_bytes_ -= static_cast<int64_t>(bytes);
  memory_.Resize(memory_.held() - static_cast<int64_t>(bytes));
}

}  // namespace qconv::server
