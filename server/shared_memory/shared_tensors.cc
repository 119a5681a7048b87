#include "server/shared_memory/shared_tensors.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "engine/tensor/errors.h"
#include "server/shared_memory/fault_guard.h"

namespace qconv::server {

std::span<const uint8_t> SharedTensors::AddInput(std::string field,
                                                 SharedRange range) {
  return Add({std::move(field), std::move(range), /*written=*/false});
}

absl::StatusOr<std::span<uint8_t>> SharedTensors::AddOutput(
    std::string field, SharedRange range, int64_t size_bytes) {
  if (range.size_bytes < size_bytes) {
    return WrongField(field, absl::StrCat(range.size_bytes, " bytes"),
                      "room for the output's ", size_bytes);
  }
  range.size_bytes = size_bytes;
  return Add({std::move(field), std::move(range), /*written=*/true});
}

std::span<uint8_t> SharedTensors::Add(Entry entry) {
  if (entries_.empty()) FaultGuard::Arm();
  return entries_.emplace_back(std::move(entry)).range.bytes();
}

absl::Status SharedTensors::CheckOverlap() {
  // By inode, since one object may have several names and mappings.
  std::ranges::sort(entries_, {}, [](const Entry& entry) {
    return std::pair(entry.inode(), entry.range.offset);
  });
  // Until there is an error, the entries that reach past a point are one output
  // or only inputs, so the furthest stands for all.
  const Entry* furthest = nullptr;
  for (const Entry& entry : entries_) {
    const bool overlaps = furthest != nullptr &&
                          furthest->inode() == entry.inode() &&
                          furthest->end() > entry.range.offset;
    if (overlaps && (entry.written || furthest->written)) {
      return absl::InvalidArgumentError(absl::StrCat(
          entry.field, " overlaps ", furthest->field,
          " in shared memory; expected each output in bytes of its own"));
    }
    if (!overlaps || entry.end() > furthest->end()) furthest = &entry;
  }
  return absl::OkStatus();
}

absl::Status SharedTensors::CheckIntact() const {
  const Mapping* mapping = nullptr;
  int64_t intact_bytes = 0;
  for (const Entry& entry : entries_) {
    if (entry.range.mapping.get() != mapping) {
      mapping = entry.range.mapping.get();
      intact_bytes = mapping->IntactBytes();
    }
    if (entry.end() <= intact_bytes) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        entry.field, " ends at byte ", entry.end(), " of ",
        Quoted(mapping->object().path), ", which lost its bytes from ",
        intact_bytes, " on: it was shrunk, or its file system is full"));
  }
  return absl::OkStatus();
}

}  // namespace qconv::server
