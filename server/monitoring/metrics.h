// The server's Prometheus metrics. docs/monitoring.md lists them.
//
// Apart from those by model, every series is made at the start, from the names
// of methods, codes and devices. So a request only adds to numbers.

#ifndef QCONV_SERVER_MONITORING_METRICS_H_
#define QCONV_SERVER_MONITORING_METRICS_H_

#include <array>
#include <chrono>
#include <map>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/engine.h"
#include "engine/scheduling/batcher.h"
#include "engine/support/quota.h"
#include "server/monitoring/buckets.h"
#include "server/monitoring/model_metrics.h"

namespace prometheus {
class Counter;
class Exposer;
class Registry;
}  // namespace prometheus

namespace qconv::server {

// Thread-safe.
struct MethodMetrics {
  void Count(absl::StatusCode code, std::chrono::nanoseconds duration) const;

  std::array<prometheus::Counter*, kStatusCodeCount> requests{};
  prometheus::Histogram* seconds = nullptr;
};

class Metrics {
 public:
  explicit Metrics(Engine& engine);
  ~Metrics();

  MethodMetrics AddMethod(const std::string& name);

  // Thread-safe.
  void CountRun(const RunStats& stats) const;
  ModelMetrics& models() const { return *models_; }

 private:
  friend class MetricsEndpoint;

  struct DeviceMetrics {
    prometheus::Histogram& queue_seconds;
    prometheus::Histogram& compute_seconds;
    prometheus::Histogram& batch_size;
  };

  const std::shared_ptr<prometheus::Registry> registry_;
  const std::shared_ptr<ModelMetrics> models_;
  std::map<std::string, DeviceMetrics> devices_;
};

// The parts of the server that are read at each scrape.
struct MeteredParts {
  Engine& engine;
  const Quota& requests;
  const Quota& request_memory;
  const Quota& streams;
};

// Serves /metrics over HTTP, on threads of its own.
class MetricsEndpoint {
 public:
  // `listen` is HOST:PORT. `parts` must outlive the endpoint.
  static absl::StatusOr<std::unique_ptr<MetricsEndpoint>> Start(
      const std::string& listen, const Metrics& metrics,
      const MeteredParts& parts);
  ~MetricsEndpoint();

  // With the port that was really bound.
  const std::string& address() const { return address_; }

 private:
  MetricsEndpoint();

  std::shared_ptr<prometheus::Collectable> readings_;
  std::unique_ptr<prometheus::Exposer> exposer_;
  std::string address_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_MONITORING_METRICS_H_
