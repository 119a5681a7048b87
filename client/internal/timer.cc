#include "client/internal/timer.h"

#include <atomic>
#include <list>
#include <utility>

#include "grpcpp/alarm.h"

namespace qconv::client_internal {
namespace {

// An alarm that any of several tokens sets off early. It deletes itself.
class Timer {
 public:
  explicit Timer(absl::AnyInvocable<void() &&> then) : then_(std::move(then)) {}

  void Start(absl::Time time, std::initializer_list<std::stop_token> sooner) {
    alarm_.Set(absl::ToChronoTime(time), [this](bool) { Release(); });
    for (const std::stop_token& token : sooner) {
      on_stop_.emplace_back(token, Cancel{&alarm_});
    }
    Release();
  }

 private:
  struct Cancel {
    grpc::Alarm* alarm;
    void operator()() const { alarm->Cancel(); }
  };

  void Release() {
    if (--users_ > 0) return;
    absl::AnyInvocable<void() &&> then = std::move(then_);
    delete this;
    std::move(then)();
  }

  absl::AnyInvocable<void() &&> then_;
  // Start and the alarm, which may go off before Start returns.
  std::atomic<int> users_ = 2;
  grpc::Alarm alarm_;
  std::list<std::stop_callback<Cancel>> on_stop_;
};

}  // namespace

void CallAt(absl::Time time, std::initializer_list<std::stop_token> sooner,
            absl::AnyInvocable<void() &&> then) {
  (new Timer(std::move(then)))->Start(time, sooner);
}

}  // namespace qconv::client_internal
