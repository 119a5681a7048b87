#include "client/internal/connection.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/random/random.h"
#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "client/internal/channel.h"
#include "google/rpc/error_details.pb.h"
#include "google/rpc/status.pb.h"

namespace qconv {
namespace {

constexpr std::string_view kRetryInfoUrl =
    "type.googleapis.com/google.rpc.RetryInfo";

}  // namespace

std::optional<absl::Duration> RetryDelay(const absl::Status& status) {
  const std::optional<absl::Cord> payload = status.GetPayload(kRetryInfoUrl);
  google::rpc::RetryInfo info;
  if (!payload || !info.ParseFromString(*payload)) return std::nullopt;
  return absl::Seconds(info.retry_delay().seconds()) +
         absl::Nanoseconds(info.retry_delay().nanos());
}

namespace client_internal {

Connection::Connection(std::string_view targets, const ClientOptions& options)
    : status_(CheckOptions(SplitTargets(targets), options)),
      options_(options),
      may_have_replicas_(MayHaveSeveral(targets)),
      // Or else clients that make one call would all choose the first target.
      turn_(absl::Uniform<uint32_t>(absl::BitGen())),
      sharing_(options.shared_memory && SplitTargets(targets).size() == 1 &&
               IsLocal(targets)) {
  if (!status_.ok()) return;
  if (!options.token.empty()) authorization_ = "Bearer " + options.token;
  for (const std::string_view target : SplitTargets(targets)) {
    targets_.emplace_back(
        new Target{std::string(target), MakeChannel(target, options)});
  }
}

std::vector<std::string> Connection::target_names() const {
  std::vector<std::string> names;
  names.reserve(targets_.size());
  for (const auto& target : targets_) names.push_back(target->name);
  return names;
}

Target& Connection::Pick(const Target* failed) {
  if (targets_.size() == 1) return *targets_.front();
  absl::InlinedVector<Target*, 8> best;
  int best_rank = 0;
  for (const std::unique_ptr<Target>& target : targets_) {
    const grpc_connectivity_state state =
        target->channel->GetState(/*try_to_connect=*/true);
    int rank = state == GRPC_CHANNEL_READY ? 3 : 2;
    if (target.get() == failed) rank = 1;
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE) rank = 0;
    if (rank > best_rank) {
      best_rank = rank;
      best.clear();
    }
    if (rank == best_rank) best.push_back(target.get());
  }
  return *best[turn_.fetch_add(1, std::memory_order_relaxed) % best.size()];
}

bool Connection::AnyReady() const {
  return std::ranges::any_of(targets_, [](const auto& target) {
    return target->channel->GetState(false) == GRPC_CHANNEL_READY;
  });
}

std::shared_ptr<Target> Connection::Open(const Replica& replica) {
  const absl::MutexLock lock(mutex_);
  std::erase_if(opened_,
                [](const auto& each) { return each.second.expired(); });
  std::weak_ptr<Target>& opened = opened_[{replica.target, replica.authority}];
  std::shared_ptr<Target> target = opened.lock();
  if (target == nullptr) {
    target = std::make_shared<Target>(
        replica.target,
        MakeChannel(replica.target, options_, replica.authority));
    opened = target;
  }
  return target;
}

std::stop_token Connection::BeginAsyncCall() {
  const absl::MutexLock lock(mutex_);
  ++async_calls_;
  return closing_.get_token();
}

void Connection::EndAsyncCall() {
  const absl::MutexLock lock(mutex_);
  --async_calls_;
}

void Connection::Close() {
  closing_.request_stop();
  const auto idle = [this]() ABSL_SHARED_LOCKS_REQUIRED(mutex_) {
    return async_calls_ == 0;
  };
  const absl::MutexLock lock(mutex_, absl::Condition(&idle));
}

CallContext::CallContext(const Connection& connection,
                         const CallOptions& options,
                         const std::stop_token& closing)
    : on_stop_(options.stop_token, Cancel{&context_}),
      on_close_(closing, Cancel{&context_}) {
  context_.set_deadline(absl::ToChronoTime(
      // gRPC takes a time before 1970 for "never".
      std::max(options.deadline, absl::UnixEpoch())));
  // gRPC would wait for one target of several; Retries waits for any.
  context_.set_wait_for_ready(options.wait_for_ready &&
                              connection.target_count() == 1);
  if (!connection.authorization().empty()) {
    context_.AddMetadata("authorization", connection.authorization());
  }
}

absl::Status CheckSerializable(const google::protobuf::MessageLite& request) {
  // Leaves room for the envelope of a stream.
  constexpr size_t kMaxBytes = std::numeric_limits<int>::max() - 32;
  const size_t bytes = request.ByteSizeLong();
  if (bytes <= kMaxBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "request: got ", bytes, " bytes, expected at most ", kMaxBytes));
}

absl::Status ToStatus(const grpc::Status& status) {
  absl::Status result(static_cast<absl::StatusCode>(status.error_code()),
                      status.error_message());
  google::rpc::Status details;
  if (!status.ok() && details.ParseFromString(status.error_details())) {
    for (const google::protobuf::Any& detail : details.details()) {
      result.SetPayload(detail.type_url(), absl::Cord(detail.value()));
    }
  }
  return result;
}

absl::Status ToStatus(const v1::StreamStatus& status) {
  absl::Status result(static_cast<absl::StatusCode>(status.code()),
                      status.message());
  if (status.has_retry_delay()) {
    google::rpc::RetryInfo info;
    *info.mutable_retry_delay() = status.retry_delay();
    result.SetPayload(kRetryInfoUrl, info.SerializeAsCord());
  }
  return result;
}

}  // namespace client_internal
}  // namespace qconv
