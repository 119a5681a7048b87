// Metrics by the name of a model. Only the names of models that the server
// holds get series, so a request cannot add one.

#ifndef QCONV_SERVER_MONITORING_MODEL_METRICS_H_
#define QCONV_SERVER_MONITORING_MODEL_METRICS_H_

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "engine/store/model_store.h"
#include "prometheus/collectable.h"
#include "prometheus/histogram.h"
#include "prometheus/metric_family.h"
#include "server/monitoring/buckets.h"

namespace qconv::server {

// Thread-safe.
class ModelSeries {
 public:
  void Count(absl::StatusCode code, std::chrono::nanoseconds duration);
  void CountBatch(int64_t images);

 private:
  friend class ModelMetrics;

  std::array<std::atomic<int64_t>, kStatusCodeCount> requests_{};
  prometheus::Histogram seconds_{TimeBuckets()};
  prometheus::Histogram batch_size_{BatchBuckets()};
};

// Thread-safe.
class ModelMetrics final : public prometheus::Collectable {
 public:
  // Further names count as none.
  static constexpr size_t kMaxNames = 256;

  explicit ModelMetrics(const ModelStore& store) : store_(store) {}

  // `name` may be empty.
  std::shared_ptr<ModelSeries> SeriesOf(const std::string& name);

  // A name that has left the store is reported once more, and then makes room.
  std::vector<prometheus::MetricFamily> Collect() const override;

 private:
  const ModelStore& store_;
  const std::shared_ptr<ModelSeries> unnamed_ = std::make_shared<ModelSeries>();
  mutable std::mutex mutex_;
  mutable absl::flat_hash_map<std::string, std::shared_ptr<ModelSeries>> named_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_MONITORING_MODEL_METRICS_H_
