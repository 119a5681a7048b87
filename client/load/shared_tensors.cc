#include "client/load/shared_tensors.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "proto/convert/convert.h"

namespace qconv::load {
namespace {

// Each tensor starts on a cache line.
int64_t Padded(int64_t bytes) { return RoundUp(bytes, 64); }

}  // namespace

absl::StatusOr<std::unique_ptr<SharedTensors>> SharedTensors::Create(
    const Workload& workload) {
  int64_t input_bytes = 0;
  int64_t room_bytes = 0;
  for (const Sample& sample : workload.samples) {
    for (const v1::Tensor& input : sample.inputs) {
      input_bytes += Padded(std::ssize(input.data()));
    }
    int64_t output_bytes = 0;
    for (const int64_t bytes : sample.output_bytes) {
      output_bytes += Padded(bytes);
    }
    room_bytes = std::max(room_bytes, output_bytes);
  }
  QCONV_ASSIGN_OR_RETURN(SharedBuffer inputs,
                         SharedBuffer::Create(input_bytes));
  auto shared =
      absl::WrapUnique(new SharedTensors(std::move(inputs), room_bytes));
  int64_t offset = 0;
  for (const Sample& sample : workload.samples) {
    v1::RunRequest& request = shared->references_[&sample];
    for (const v1::Tensor& input : sample.inputs) {
      const auto [info, data] = FromProto(input);
      std::ranges::copy(data, shared->inputs_.values().begin() + offset);
      ToProto(info, request.add_inputs());
      *request.add_input_memory() =
          shared->inputs_.Range(offset, std::ssize(data));
      offset += Padded(std::ssize(data));
    }
  }
  return shared;
}

absl::StatusOr<OutputRoom> SharedTensors::Borrow() {
  constexpr int64_t kObjectBytes = 16 << 20;
  constexpr int64_t kMostRooms = 64;
  const std::scoped_lock lock(mutex_);
  if (free_rooms_.empty()) {
    const int64_t rooms =
        std::clamp<int64_t>(kObjectBytes / room_bytes_, 1, kMostRooms);
    QCONV_ASSIGN_OR_RETURN(SharedBuffer buffer,
                           SharedBuffer::Create(rooms * room_bytes_));
    const auto object = std::make_shared<SharedBuffer>(std::move(buffer));
    for (int64_t i = 0; i < rooms; ++i) {
      free_rooms_.push_back({object, i * room_bytes_});
    }
  }
  OutputRoom room = std::move(free_rooms_.back());
  free_rooms_.pop_back();
  return room;
}

void SharedTensors::Attach(const Sample& sample, const OutputRoom& room,
                           v1::RunRequest& request) const {
  request.MergeFrom(references_.at(&sample));
  int64_t offset = room.offset;
  for (const int64_t bytes : sample.output_bytes) {
    *request.add_output_memory() = room.object->Range(offset, bytes);
    offset += Padded(bytes);
  }
}

absl::Status SharedTensors::Verify(const Sample& sample, const OutputRoom& room,
                                   const Tensors& outputs) {
  std::vector<std::span<uint8_t>> places;
  int64_t offset = room.offset;
  for (size_t i = 0; i < sample.expected.size(); ++i) {
    places.push_back(
        room.object->values().subspan(offset, sample.expected[i].data.size()));
    offset += Padded(sample.output_bytes[i]);
  }
  absl::Status status = sample.Verify(outputs, places);
  // Or a later reply could pass without having been written.
  for (const std::span<uint8_t> bytes : places) std::ranges::fill(bytes, 0);
  return status;
}

void SharedTensors::Return(OutputRoom room) {
  const std::scoped_lock lock(mutex_);
  free_rooms_.push_back(std::move(room));
}

}  // namespace qconv::load
