// The statistics of one step.

#ifndef QCONV_CLIENT_LOAD_TALLY_H_
#define QCONV_CLIENT_LOAD_TALLY_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "client/load/histogram.h"
#include "qconv/report/v1/load.pb.h"

namespace qconv::load {

using Report = report::v1::LoadReport;
using Step = report::v1::LoadStep;

// What became of one request.
struct Outcome {
  absl::Status status = {};
  // How long it waited for a sending thread.
  double thread_wait_ms = 0;
  // The rest is set if `status` is OK. This one is how the reply is wrong.
  absl::Status mismatch = {};
  double operations = 0;
  double queue_ms = 0;
  double compute_ms = 0;
  int batch_size = 0;
  std::string device = {};
  // The server's first.
  std::string warning = {};
};

// Its memory does not grow with the number of requests. Not thread-safe.
class Tally {
 public:
  void Add(const Outcome& outcome, double latency_ms, double send_lag_ms);

  int64_t succeeded() const { return latency_.count(); }
  int64_t failed() const { return error_latency_.count(); }
  int64_t wrong() const { return wrong_; }

  // Fills in `step`, which has its load, seconds, unsent and client_cores.
  void Summarize(Step& step) const;

 private:
  Histogram latency_;
  Histogram error_latency_;
  Histogram queue_;
  Histogram compute_;
  Histogram batch_size_;
  Histogram send_lag_;
  double operations_ = 0;
  int64_t wrong_ = 0;
  std::string first_wrong_;
  std::string first_warning_;
  std::map<absl::StatusCode, report::v1::ErrorCount> errors_;
  std::set<std::string> devices_;
};

}  // namespace qconv::load

#endif  // QCONV_CLIENT_LOAD_TALLY_H_
