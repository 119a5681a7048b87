#include "client/load/tally.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/printable.h"

namespace qconv::load {
namespace {

report::v1::Distribution Describe(const Histogram& histogram) {
  report::v1::Distribution result;
  result.set_mean(histogram.mean());
  result.set_p50(histogram.Quantile(0.5));
  result.set_p90(histogram.Quantile(0.9));
  result.set_p99(histogram.Quantile(0.99));
  result.set_p999(histogram.Quantile(0.999));
  result.set_max(histogram.max());
  return result;
}

void WarnOfSlowGenerator(Step& step) {
  // Waking a thread takes some of this even on an idle machine.
  constexpr double kHarmlessLagMs = 0.25;
  constexpr double kHarmlessShare = 0.1;
  const double lag_ms = step.send_lag_ms().mean();
  if (step.succeeded() > 0 && lag_ms > kHarmlessLagMs &&
      lag_ms > kHarmlessShare * step.latency_ms().mean()) {
    step.add_warnings(absl::StrFormat(
        "the generator is a bottleneck: requests left %.2f ms late on average, "
        "against a mean latency of %.2f ms",
        lag_ms, step.latency_ms().mean()));
  }
  if (step.unsent() > 0) {
    step.add_warnings(absl::StrCat(
        "the generator is a bottleneck: ", step.unsent(), " of ",
        step.unsent() + step.requests(), " requests were never sent"));
  }
}

}  // namespace

void Tally::Add(const Outcome& outcome, double latency_ms, double send_lag_ms) {
  constexpr size_t kMaxDevices = 64;
  send_lag_.Add(send_lag_ms);
  if (!outcome.status.ok()) {
    error_latency_.Add(latency_ms);
    report::v1::ErrorCount& error = errors_[outcome.status.code()];
    if (error.count() == 0) {
      error.set_code(absl::StatusCodeToString(outcome.status.code()));
      error.set_first_message(Printable(outcome.status.message()));
    }
    error.set_count(error.count() + 1);
    return;
  }
  if (devices_.size() < kMaxDevices) devices_.insert(outcome.device);
  if (first_warning_.empty()) first_warning_ = outcome.warning;
  if (!outcome.mismatch.ok()) {
    if (wrong_++ == 0) {
      first_wrong_ =
          absl::StrCat("on ", outcome.device, ", ", outcome.mismatch.message());
    }
    return;
  }
  latency_.Add(latency_ms);
  queue_.Add(outcome.queue_ms);
  compute_.Add(outcome.compute_ms);
  batch_size_.Add(outcome.batch_size);
  operations_ += outcome.operations;
}

void Tally::Summarize(Step& step) const {
  step.set_requests(send_lag_.count());
  step.set_succeeded(succeeded());
  step.set_failed(failed());
  step.set_wrong(wrong_);
  if (step.seconds() > 0) {
    step.set_throughput(succeeded() / step.seconds());
    step.set_gops(1e-9 * operations_ / step.seconds());
  }
  *step.mutable_latency_ms() = Describe(latency_);
  *step.mutable_error_latency_ms() = Describe(error_latency_);
  *step.mutable_queue_ms() = Describe(queue_);
  *step.mutable_compute_ms() = Describe(compute_);
  *step.mutable_batch_size() = Describe(batch_size_);
  *step.mutable_send_lag_ms() = Describe(send_lag_);
  for (const auto& [code, error] : errors_) *step.add_errors() = error;
  step.set_first_wrong(Printable(first_wrong_));
  for (const std::string& name : devices_) step.add_devices(Printable(name));
  WarnOfSlowGenerator(step);
  if (!first_warning_.empty()) {
    step.add_warnings("the server says: " + Printable(first_warning_));
  }
}

}  // namespace qconv::load
