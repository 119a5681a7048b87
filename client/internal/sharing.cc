#include "client/internal/sharing.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/integers.h"
#include "qconv/client.h"

namespace qconv::client_internal {
namespace {

// A smaller tensor is as quick in a message.
constexpr int64_t kMinBytes = 64 << 10;
// A cache line, so that vector stores do not straddle two.
constexpr int64_t kAlignment = 64;
constexpr absl::Duration kPause = absl::Seconds(10);
constexpr size_t kMaxKnownRuns = 1024;

bool IsLarge(int64_t size_bytes) { return size_bytes >= kMinBytes; }

template <typename Tensors>
bool AnyIsLarge(const Tensors& tensors) {
  return std::ranges::any_of(tensors, [](const v1::Tensor& tensor) {
    return IsLarge(std::ssize(tensor.data()));
  });
}

int64_t RoomFor(int64_t size_bytes) {
  return IsLarge(size_bytes) ? RoundUp(size_bytes, kAlignment) : 0;
}

// Not one whose caller places tensors, or whose weights would have to be
// copied.
bool MayShare(const v1::RunRequest& request) {
  return !request.has_model() && request.input_memory().empty() &&
         request.output_memory().empty();
}

// Protobuf cannot copy all of a message but one field.
v1::RunRequest WithoutData(const v1::RunRequest& request) {
  v1::RunRequest copy;
  if (request.has_model_id()) copy.set_model_id(request.model_id());
  if (request.has_model_name()) copy.set_model_name(request.model_name());
  copy.set_device(request.device());
  copy.set_priority(request.priority());
  if (request.has_inspection()) {
    *copy.mutable_inspection() = request.inspection();
  }
  for (const v1::Tensor& input : request.inputs()) {
    v1::Tensor& head = *copy.add_inputs();
    head.set_data_type(input.data_type());
    *head.mutable_shape() = input.shape();
    head.set_layout(input.layout());
    if (input.has_quantization()) {
      *head.mutable_quantization() = input.quantization();
    }
    head.set_bit_order(input.bit_order());
    head.set_name(input.name());
  }
  return copy;
}

// Fills in the tensors of `loan.request`, which is `request` without its data.
void PlaceTensors(const v1::RunRequest& request, Loan& loan) {
  int64_t end = 0;
  const auto place = [&](int64_t size_bytes) {
    if (!IsLarge(size_bytes)) return v1::SharedMemoryRange();
    return loan.buffer->Range(std::exchange(end, end + RoomFor(size_bytes)),
                              size_bytes);
  };
  for (int i = 0; i < request.inputs_size(); ++i) {
    const std::string& data = request.inputs(i).data();
    if (IsLarge(std::ssize(data))) {
      std::memcpy(loan.buffer->values().data() + end, data.data(), data.size());
    } else {
      loan.request.mutable_inputs(i)->set_data(data);
    }
    *loan.request.add_input_memory() = place(std::ssize(data));
  }
  if (loan.outputs == nullptr) return;
  for (const int64_t size_bytes : loan.outputs->sizes) {
    *loan.request.add_output_memory() = place(size_bytes);
  }
}

// False if a name has moved to another model, whose sizes are not known.
bool CopyOutputs(const Loan& loan, v1::RunResponse& reply) {
  if (loan.outputs == nullptr) return true;
  if (reply.model_id() != loan.outputs->model_id ||
      reply.outputs_size() != loan.request.output_memory_size()) {
    return false;
  }
  const auto* const bytes =
      reinterpret_cast<const char*>(loan.buffer->values().data());
  for (int i = 0; i < reply.outputs_size(); ++i) {
    const v1::SharedMemoryRange& range = loan.request.output_memory(i);
    if (range.key().empty()) continue;
    reply.mutable_outputs(i)->set_data(bytes + range.offset(),
                                       range.size_bytes());
  }
  return true;
}

// Whether the run might have succeeded by messages.
bool MayBeRefusal(const absl::Status& status) {
  if (RetryDelay(status)) {
    // A server that is busy for another reason is spared the larger request.
    return absl::StrContains(status.message(), "shared memory");
  }
  return absl::IsFailedPrecondition(status) ||
         absl::IsInvalidArgument(status) || absl::IsPermissionDenied(status) ||
         absl::IsResourceExhausted(status);
}

}  // namespace

std::optional<Loan> Sharing::Borrow(const v1::RunRequest& request) {
  Loan loan;
  {
    const absl::MutexLock lock(mutex_);
    if (!is_on_ || !MayShare(request)) return std::nullopt;
    loan.request = WithoutData(request);
    const auto found = known_.find(loan.request.SerializeAsString());
    if (found != known_.end()) loan.outputs = found->second;
  }
  int64_t size_bytes = 0;
  for (const v1::Tensor& input : request.inputs()) {
    size_bytes += RoomFor(std::ssize(input.data()));
  }
  if (loan.outputs != nullptr) {
    for (const int64_t size : loan.outputs->sizes) size_bytes += RoomFor(size);
  }
  if (size_bytes == 0) return std::nullopt;
  absl::StatusOr<BufferPool::Buffer> buffer = pool_.Take(size_bytes);
  if (!buffer.ok()) Pause();
  if (!buffer.ok() || *buffer == nullptr) return std::nullopt;
  loan.buffer = *std::move(buffer);
  PlaceTensors(request, loan);
  return loan;
}

bool Sharing::Settle(Loan loan, absl::StatusOr<v1::RunResponse>& reply) {
  const bool is_final =
      reply.ok() ? CopyOutputs(loan, *reply) : !MayBeRefusal(reply.status());
  // After a deadline or a lost connection the server may go on writing to it.
  if (reply.ok() || (is_final && RetryDelay(reply.status()))) {
    pool_.GiveBack(std::move(loan.buffer));
  }
  return is_final;
}

bool Sharing::Learn(const v1::RunRequest& request,
                    const v1::RunResponse& reply) {
  if (!MayShare(request)) return false;
  const bool has_large_output = AnyIsLarge(reply.outputs());
  const absl::MutexLock lock(mutex_);
  const bool asks = !is_on_ &&
                    (has_large_output || AnyIsLarge(request.inputs())) &&
                    absl::Now() >= next_question_;
  if (asks) next_question_ = absl::Now() + kPause;
  if (!is_on_ && !asks) return false;

  std::string kind = WithoutData(request).SerializeAsString();
  if (!has_large_output) {
    known_.erase(kind);
    return asks;
  }
  KnownOutputs outputs = {.model_id = reply.model_id(), .sizes = {}};
  for (const v1::Tensor& output : reply.outputs()) {
    outputs.sizes.push_back(std::ssize(output.data()));
  }
  if (known_.size() >= kMaxKnownRuns) known_.clear();
  known_[std::move(kind)] =
      std::make_shared<const KnownOutputs>(std::move(outputs));
  return asks;
}

void Sharing::TurnOn() {
  const absl::MutexLock lock(mutex_);
  is_on_ = true;
}

void Sharing::Pause() {
  pool_.Clear();
  const absl::MutexLock lock(mutex_);
  is_on_ = false;
  next_question_ = absl::Now() + kPause;
}

}  // namespace qconv::client_internal
