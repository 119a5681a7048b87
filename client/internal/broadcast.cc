#include "client/internal/broadcast.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/internal/async_call.h"
#include "client/internal/replicas.h"

namespace qconv::client_internal {
namespace {

struct Outcome {
  Replica replica;
  absl::Status status;
  // False if the replica could not be reached, and so has not seen the change.
  bool was_sent = false;
  bool may_repeat = false;
};

// What the outcomes of one change add up to.
class Verdict {
 public:
  Verdict(const std::vector<Outcome>& outcomes, const Change& change) {
    for (const Outcome& outcome : outcomes) {
      changed_any_ |= outcome.status.ok();
      if (outcome.status.ok() ||
          (change.removes && absl::IsNotFound(outcome.status))) {
        reached_.push_back(outcome);
      } else if (!IsUnusedFamily(outcome.replica, outcomes)) {
        missed_.push_back(outcome);
      }
    }
    // The first is the one that sets the error's code.
    std::ranges::stable_sort(missed_, {}, &Outcome::may_repeat);
    is_enough_ =
        missed_.empty() || (change.is_optional && changed_any_ &&
                            std::ranges::none_of(missed_, &Outcome::was_sent));
  }

  // A failure that another round may cure, or OK if there is to be none.
  absl::Status Curable() const {
    if (is_enough_ || !missed_.front().may_repeat) return absl::OkStatus();
    return missed_.front().status;
  }

  // `ending` is why the rounds stopped, if they were not finished.
  absl::StatusOr<std::string> Result(const absl::Status& ending) const {
    if (reached_.empty() && missed_.empty()) return ending;
    if (!is_enough_) return Failure(ending);
    // No replica had what was to be removed.
    if (!changed_any_) return reached_.front().status;
    return missed_.empty() ? "" : Report();
  }

 private:
  // Servers with an IPv4 and an IPv6 address often answer at only one kind.
  static bool IsUnusedFamily(const Replica& replica,
                             const std::vector<Outcome>& outcomes) {
    const auto answers_at = [&](bool ipv6) {
      return std::ranges::any_of(outcomes, [&](const Outcome& other) {
        return other.was_sent && other.replica.is_ipv6() == ipv6 &&
               other.replica.authority == replica.authority;
      });
    };
    return !replica.authority.empty() && !answers_at(replica.is_ipv6()) &&
           answers_at(!replica.is_ipv6());
  }

  std::string Report() const {
    const auto address = [](std::string* out, const Outcome& outcome) {
      absl::StrAppend(out, outcome.replica.address);
    };
    const auto cause = [](std::string* out, const Outcome& outcome) {
      absl::StrAppend(
          out, outcome.replica.address, " (",
          outcome.status.ToString(absl::StatusToStringMode::kWithNoExtraData),
          ")");
    };
    return absl::StrCat(
        "missed ", absl::StrJoin(missed_, ", ", cause), "; reached ",
        reached_.empty() ? "no replica"
                         : absl::StrJoin(reached_, ", ", address));
  }

  absl::Status Failure(const absl::Status& ending) const {
    const absl::Status& cause = missed_.front().status;
    // What every replica says alike is about the request, not about them.
    const bool alike = reached_.empty() &&
                       std::ranges::count(missed_, cause, &Outcome::status) ==
                           std::ssize(missed_);
    absl::Status failure(ending.ok() ? cause.code() : ending.code(),
                         alike ? std::string(cause.message()) : Report());
    cause.ForEachPayload(
        [&failure](std::string_view url, const absl::Cord& payload) {
          failure.SetPayload(url, payload);
        });
    return failure;
  }

  std::vector<Outcome> reached_;
  std::vector<Outcome> missed_;
  bool changed_any_ = false;
  bool is_enough_ = false;
};

// The rounds of one change. It must last until the latest has ended.
class Rounds {
 public:
  Rounds(Connection& connection, Change change, CallOptions options,
         std::stop_token closing)
      : connection_(connection),
        change_(std::move(change)),
        options_(std::move(options)),
        closing_(std::move(closing)) {
    // A call that waited for its replica would hold up the round.
    options_.wait_for_ready = false;
  }

  // Visits each replica that is left. They are looked up each time, as replicas
  // come and go while a change waits.
  void Start(Callback<std::monostate> done) {
    FindReplicas(
        connection_.target_names(), options_, closing_,
        [this, done = std::move(done)](std::vector<Replica> replicas) mutable {
          VisitAll(std::move(replicas), std::move(done));
        });
  }

  Verdict verdict() const { return {outcomes_, change_}; }

 private:
  void VisitAll(std::vector<Replica> replicas, Callback<std::monostate> done) {
    std::erase_if(outcomes_, std::mem_fn(&Outcome::may_repeat));
    for (const Outcome& settled : outcomes_) {
      std::erase_if(replicas, [&settled](const Replica& replica) {
        return replica.address == settled.replica.address;
      });
    }
    Gather<Outcome>(
        replicas, std::bind_front(&Rounds::Visit, this),
        [this,
         done = std::move(done)](const std::vector<Outcome>& visited) mutable {
          outcomes_.insert(outcomes_.end(), visited.begin(), visited.end());
          absl::StatusOr<std::monostate> result = std::monostate();
          if (absl::Status status = verdict().Curable(); !status.ok()) {
            result = std::move(status);
          }
          std::move(done)(std::move(result));
        });
  }

  void Visit(const Replica& replica, Then<Outcome> done) {
    std::shared_ptr<Target> target = connection_.Open(replica);
    // A harmless call first tells "not reached" from "the reply was lost".
    SendOnce<v1::GetServerInfoRequest, v1::ServerInfo>(
        connection_, *target, &Async::GetServerInfo,
        v1::GetServerInfoRequest::default_instance(), options_, closing_,
        [this, replica, target, done = std::move(done)](
            const absl::StatusOr<v1::ServerInfo>& reply) mutable {
          const absl::Status& status = reply.status();
          if (IsUnanswered(status) || absl::IsDeadlineExceeded(status)) {
            target.reset();
            return std::move(done)(
                {replica, status, /*was_sent=*/false, /*may_repeat=*/true});
          }
          Send(replica, target, std::move(done));
        });
  }

  void Send(const Replica& replica, const std::shared_ptr<Target>& target,
            Then<Outcome> done) {
    change_.send(*target, options_, closing_,
                 [this, replica, target = target,
                  done = std::move(done)](const absl::Status& status) mutable {
                   // First, so that the channel does not outlive its client.
                   target.reset();
                   std::move(done)({replica, status, /*was_sent=*/true,
                                    MayRepeat(status, change_.repeat)});
                 });
  }

  Connection& connection_;
  const Change change_;
  CallOptions options_;
  const std::stop_token closing_;
  std::vector<Outcome> outcomes_;
};

}  // namespace

void Broadcast(Connection& connection, Change change,
               const CallOptions& options, Callback<std::string> done) {
  const std::stop_token closing = connection.BeginAsyncCall();
  const auto rounds =
      std::make_shared<Rounds>(connection, std::move(change), options, closing);
  RetryAsync<std::monostate>(
      Retries(connection, options, Repeat::kOnEachReplica, closing),
      [rounds](Retries& /*retries*/, Callback<std::monostate> ended) {
        rounds->Start(std::move(ended));
      },
      [&connection, rounds, done = std::move(done)](
          const absl::StatusOr<std::monostate>& ending) mutable {
        std::exchange(done, nullptr)(rounds->verdict().Result(ending.status()));
        connection.EndAsyncCall();
      });
}

}  // namespace qconv::client_internal
