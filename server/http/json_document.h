// A request's JSON, parsed within limits.

#ifndef QCONV_SERVER_HTTP_JSON_DOCUMENT_H_
#define QCONV_SERVER_HTTP_JSON_DOCUMENT_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "boost/container/pmr/memory_resource.hpp"
#include "boost/json/monotonic_resource.hpp"
#include "boost/json/value.hpp"
#include "engine/support/quota.h"
#include "grpcpp/support/slice.h"

namespace qconv::server {

class JsonDocument {
 public:
  // Its parsed form counts against `memory` while it lives, up to `max_bytes`.
  JsonDocument(Reservation& memory, int64_t max_bytes)
      : counted_(memory, max_bytes) {}

  // Call it once.
  absl::Status Parse(std::span<const grpc::Slice> text);
  const boost::json::value& root() const { return root_; }

 private:
  // Throws std::bad_alloc where it must refuse.
  class CountedMemory final : public boost::container::pmr::memory_resource {
   public:
    CountedMemory(Reservation& memory, int64_t max_bytes)
        : memory_(memory), max_bytes_(max_bytes) {}

    const absl::Status& refusal() const { return refusal_; }

   private:
    void* do_allocate(size_t bytes, size_t alignment) override;
    void do_deallocate(void* block, size_t bytes, size_t alignment) override;
    bool do_is_equal(const memory_resource& other) const noexcept override {
      return this == &other;
    }

    Reservation& memory_;
    const int64_t max_bytes_;
    int64_t used_bytes_ = 0;
    absl::Status refusal_;
  };

  CountedMemory counted_;
  boost::json::monotonic_resource arena_{1024, &counted_};
  boost::json::value root_ =
      boost::json::value(boost::json::storage_ptr(&arena_));
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_HTTP_JSON_DOCUMENT_H_
