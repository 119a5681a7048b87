#include "server/monitoring/model_metrics.h"

#include <map>
#include <utility>

#include "base/printable.h"
#include "prometheus/client_metric.h"
#include "prometheus/metric_type.h"

namespace qconv::server {

void ModelSeries::Count(absl::StatusCode code,
                        std::chrono::nanoseconds duration) {
  ++requests_[static_cast<size_t>(code)];
  if (code == absl::StatusCode::kOk) seconds_.Observe(Seconds(duration));
}

void ModelSeries::CountBatch(int64_t images) {
  batch_size_.Observe(static_cast<double>(images));
}

std::shared_ptr<ModelSeries> ModelMetrics::SeriesOf(const std::string& name) {
  if (name.empty()) return unnamed_;
  const std::lock_guard lock(mutex_);
  if (const auto found = named_.find(name); found != named_.end()) {
    return found->second;
  }
  if (named_.size() == kMaxNames) return unnamed_;
  return named_[name] = std::make_shared<ModelSeries>();
}

std::vector<prometheus::MetricFamily> ModelMetrics::Collect() const {
  std::map<std::string, std::shared_ptr<ModelSeries>> all = {{"", unnamed_}};
  {
    const std::lock_guard lock(mutex_);
    all.insert(named_.begin(), named_.end());
    absl::erase_if(named_, [this](const auto& entry) {
      return store_.VersionsOf(entry.first).empty();
    });
  }
  using prometheus::MetricType;
  prometheus::MetricFamily requests = {"qconv_model_requests_total",
                                       "Runs answered.", MetricType::Counter};
  prometheus::MetricFamily seconds = {"qconv_model_request_seconds",
                                      "How long a run took to succeed.",
                                      MetricType::Histogram};
  prometheus::MetricFamily batch_size = {"qconv_model_batch_size",
                                         "The images in a run's batch.",
                                         MetricType::Histogram};
  for (const auto& [name, series] : all) {
    const prometheus::ClientMetric::Label model = {"model", Printable(name)};
    for (size_t i = 0; i < kStatusCodeCount; ++i) {
      const auto code = static_cast<absl::StatusCode>(i);
      const int64_t count = series->requests_[i];
      if (count == 0 && code != absl::StatusCode::kOk) continue;
      prometheus::ClientMetric& metric = requests.metric.emplace_back();
      metric.label = {{"code", absl::StatusCodeToString(code)}, model};
      metric.counter.value = static_cast<double>(count);
    }
    seconds.metric.emplace_back(series->seconds_.Collect()).label = {model};
    batch_size.metric.emplace_back(series->batch_size_.Collect()).label = {
        model};
  }
  return {std::move(requests), std::move(seconds), std::move(batch_size)};
}

}  // namespace qconv::server
