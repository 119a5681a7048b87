#include "server/monitoring/metrics.h"

#include <cstdint>
#include <exception>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "base/version.h"
#include "prometheus/collectable.h"
#include "prometheus/counter.h"
#include "prometheus/exposer.h"
#include "prometheus/family.h"
#include "prometheus/gauge.h"
#include "prometheus/histogram.h"
#include "prometheus/labels.h"
#include "prometheus/metric_family.h"
#include "prometheus/registry.h"
#include "server/memory/process_memory.h"

namespace qconv::server {
namespace {

using prometheus::Labels;
using prometheus::Registry;
using Buckets = prometheus::Histogram::BucketBoundaries;

// These find the family if it exists.
prometheus::Histogram& AddHistogram(Registry& registry, const char* name,
                                    const char* help, const Labels& labels,
                                    const Buckets& buckets) {
  return prometheus::BuildHistogram()
      .Name(name)
      .Help(help)
      .Register(registry)
      .Add(labels, buckets);
}

prometheus::Counter& AddCounter(Registry& registry, const char* name,
                                const char* help, const Labels& labels = {}) {
  return prometheus::BuildCounter()
      .Name(name)
      .Help(help)
      .Register(registry)
      .Add(labels);
}

void AddGauge(Registry& registry, const char* name, const char* help,
              int64_t value, const Labels& labels = {}) {
  prometheus::BuildGauge()
      .Name(name)
      .Help(help)
      .Register(registry)
      .Add(labels)
      .Set(static_cast<double>(value));
}

// What costs requests nothing, since it is read when it is asked for.
class Readings final : public prometheus::Collectable {
 public:
  explicit Readings(const MeteredParts& parts) : parts_(parts) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    Engine& engine = parts_.engine;
    Registry now;
    AddGauge(now, "qconv_build_info", "Always 1.", 1,
             {{"version", std::string(kVersion)}});
    AddGauge(now, "qconv_requests_in_progress",
             "Requests admitted and not yet answered.", parts_.requests.used());
    AddGauge(now, "qconv_request_memory_bytes",
             "The memory of requests and their replies.",
             parts_.request_memory.used());
    AddGauge(now, "qconv_uncached_model_bytes",
             "Models that are being packed, or are in use outside the caches.",
             engine.uncached_models().used());
    AddGauge(now, "qconv_open_streams", "Open streams.", parts_.streams.used());
    for (const auto& [cache, bytes] :
         {std::pair("model", engine.models().used_bytes()),
          std::pair("layer", engine.layers().used_bytes()),
          std::pair("plan", engine.plans().used_bytes())}) {
      AddGauge(now, "qconv_cache_bytes", "What a cache holds.", bytes,
               {{"cache", cache}});
    }
    AddGauge(now, "qconv_models", "The models that ListModels would list.",
             engine.models().size());
    AddCounter(now, "qconv_model_evictions_total",
               "Unnamed models that left the model cache to make room.")
        .Increment(static_cast<double>(engine.eviction_count()));
    for (const std::unique_ptr<Device>& device : engine.devices()) {
      AddGauge(now, "qconv_device_up", "0 once a device has stopped answering.",
               device->health().ok() ? 1 : 0, {{"device", device->info().id}});
      AddCounter(now, "qconv_kernel_fallbacks_total",
                 "Kernels that failed to build or to pass their self-check.",
                 {{"device", device->info().id}})
          .Increment(static_cast<double>(device->kernel_fallbacks()));
    }
    AddCounter(now, "qconv_cpu_fallbacks_total",
               "Requests that ran on the CPU because a GPU failed them.")
        .Increment(static_cast<double>(engine.fallback_count()));
    AddGauge(now, "process_resident_memory_bytes",
             "The memory of the whole process.", ResidentBytes());
    return now.Collect();
  }

 private:
  const MeteredParts parts_;
};

}  // namespace

void MethodMetrics::Count(absl::StatusCode code,
                          std::chrono::nanoseconds duration) const {
  requests[static_cast<size_t>(code)]->Increment();
  // Quick refusals would make an overloaded server look fast.
  if (code == absl::StatusCode::kOk) seconds->Observe(Seconds(duration));
}

Metrics::Metrics(Engine& engine)
    : registry_(std::make_shared<Registry>()),
      models_(std::make_shared<ModelMetrics>(engine.models())) {
  for (const std::unique_ptr<Device>& device : engine.devices()) {
    const Labels labels = {{"device", device->info().id}};
    devices_.emplace(
        device->info().id,
        DeviceMetrics{AddHistogram(*registry_, "qconv_queue_seconds",
                                   "How long a request waited for its device.",
                                   labels, TimeBuckets()),
                      AddHistogram(*registry_, "qconv_compute_seconds",
                                   "How long a request's batch ran.", labels,
                                   TimeBuckets()),
                      AddHistogram(*registry_, "qconv_batch_size",
                                   "The images in a request's batch.", labels,
                                   BatchBuckets())});
  }
}

Metrics::~Metrics() = default;

MethodMetrics Metrics::AddMethod(const std::string& name) {
  MethodMetrics method;
  for (size_t code = 0; code < kStatusCodeCount; ++code) {
    method.requests[code] = &AddCounter(
        *registry_, "qconv_requests_total", "Requests answered.",
        {{"method", name},
         {"code",
          absl::StatusCodeToString(static_cast<absl::StatusCode>(code))}});
  }
  method.seconds = &AddHistogram(*registry_, "qconv_request_seconds",
                                 "How long a request took to succeed.",
                                 {{"method", name}}, TimeBuckets());
  return method;
}

void Metrics::CountRun(const RunStats& stats) const {
  const DeviceMetrics& device = devices_.at(stats.device);
  device.queue_seconds.Observe(Seconds(stats.queue_time));
  device.compute_seconds.Observe(Seconds(stats.compute_time));
  device.batch_size.Observe(static_cast<double>(stats.batch_size));
}

MetricsEndpoint::MetricsEndpoint() = default;
MetricsEndpoint::~MetricsEndpoint() = default;

absl::StatusOr<std::unique_ptr<MetricsEndpoint>> MetricsEndpoint::Start(
    const std::string& listen, const Metrics& metrics,
    const MeteredParts& parts) {
  std::unique_ptr<MetricsEndpoint> endpoint(new MetricsEndpoint());
  try {
    // A silent client holds a thread until its timeout.
    endpoint->exposer_ = std::make_unique<prometheus::Exposer>(
        std::vector<std::string>{"listening_ports", listen, "num_threads", "4",
                                 "request_timeout_ms", "2000"});
  } catch (const std::exception&) {
    return absl::UnavailableError(
        absl::StrCat("--metrics_listen: cannot listen on ", Quoted(listen),
                     ": the address is in use or is not this machine's"));
  }
  endpoint->readings_ = std::make_shared<Readings>(parts);
  endpoint->exposer_->RegisterCollectable(metrics.registry_);
  endpoint->exposer_->RegisterCollectable(metrics.models_);
  endpoint->exposer_->RegisterCollectable(endpoint->readings_);
  endpoint->address_ =
      absl::StrCat(listen.substr(0, listen.rfind(':') + 1),
                   endpoint->exposer_->GetListeningPorts().front());
  return endpoint;
}

}  // namespace qconv::server
