#include "server/server.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <future>
#include <iterator>
#include <limits>
#include <mutex>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/log/log.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/engine.h"
#include "grpc/grpc.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "server/auth/credentials.h"
#include "server/auth/tokens.h"
#include "server/http/http_server.h"
#include "server/inference/inference_service.h"
#include "server/listen_address.h"
#include "server/monitoring/call_record.h"
#include "server/monitoring/metrics.h"
#include "server/repository/model_folder.h"
#include "server/repository/version_loader.h"
#include "server/rpc/conv_service.h"
#include "server/rpc/model_loader.h"
#include "server/shared_memory/shared_memory.h"
#include "server/transport/transport.h"

namespace qconv::server {
namespace {

// At shutdown, the time that clients get to close their connections once the
// last call is done.
constexpr std::chrono::seconds kLingerTime{1};

absl::Status CheckAddresses(const Options& options) {
  if (!IsUnixSocket(options.listen) && !IsHostAndPort(options.listen)) {
    return absl::InvalidArgumentError(
        absl::StrCat("--listen is ", Quoted(options.listen),
                     "; expected HOST:PORT or unix:PATH"));
  }
  for (const auto& [flag, address] :
       {std::pair("--http_listen", options.http_listen),
        std::pair("--metrics_listen", options.metrics_listen)}) {
    if (!address.empty() && !IsHostAndPort(address)) {
      return absl::InvalidArgumentError(
          absl::StrCat(flag, " is ", Quoted(address), "; expected HOST:PORT"));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckOptions(const Options& options) {
  // Protocol Buffers and gRPC count in `int`. The others leave room for sums.
  constexpr int64_t kInt = std::numeric_limits<int>::max();
  constexpr int64_t kLarge = int64_t{1} << 60;
  constexpr int64_t kMaxOutputBytes = int64_t{2000} << 20;
  constexpr int64_t kHourInMicroseconds = 3'600'000'000;
  const CallLimits& calls = options.calls;
  const EngineOptions& engine = options.engine;
  const OpenClOptions opencl = options.opencl.value_or(OpenClOptions());
  const struct {
    std::string_view flag;
    int64_t value, min, max;
  } ranges[] = {
      {"max_message_bytes", calls.message_bytes, 1, kInt},
      {"max_requests", calls.requests, 1, kInt},
      {"max_request_memory_bytes", calls.request_memory_bytes, 1, kLarge},
      {"max_receive_memory_bytes", calls.receive_memory_bytes,
       LeastReceiveMemory(std::clamp<int64_t>(calls.message_bytes, 0, kInt)),
       kLarge},
      {"client_timeout, in milliseconds,",
       std::chrono::floor<std::chrono::milliseconds>(calls.client_timeout)
           .count(),
       1, kInt},
      {"shutdown_delay, in microseconds,",
       std::chrono::floor<std::chrono::microseconds>(options.shutdown_delay)
           .count(),
       0, kHourInMicroseconds},
      {"model_dir_poll, in milliseconds,",
       std::chrono::floor<std::chrono::milliseconds>(options.model_dir_poll)
           .count(),
       options.model_dir_poll.count() == 0 ? 0 : 1, kInt},
      {"import_cache_bytes", options.import.cache_bytes, 0, kLarge},
      {"max_streams", calls.streams, 1, kInt},
      {"max_stream_requests", calls.stream_requests, 1, kInt},
      {"max_model_bytes", engine.limits.model_bytes, 1, kLarge},
      {"max_output_bytes", engine.limits.output_bytes, 1, kMaxOutputBytes},
      {"max_intermediate_bytes", engine.limits.intermediate_bytes, 1, kLarge},
      {"max_multiply_adds", engine.limits.multiply_adds, 1, kLarge},
      {"max_batch_size", engine.batch.max_size, 0, kMaxBatch},
      {"batch_delay, in microseconds,",
       std::chrono::floor<std::chrono::microseconds>(engine.batch.delay)
           .count(),
       0, kHourInMicroseconds},
      {"max_queued_requests", engine.batch.max_queued_requests, 1, kInt},
      {"model_cache_bytes", engine.model_cache_bytes, 0, kLarge},
      {"layer_cache_bytes", engine.layer_cache_bytes, 0, kLarge},
      {"plan_cache_bytes", engine.plan_cache_bytes, 0, kLarge},
      {"max_uncached_model_bytes", engine.uncached_model_bytes, 1, kLarge},
      {"max_shared_memory_bytes", options.shared_memory.max_bytes, 1, kLarge},
      {"max_shared_memory_regions", options.shared_memory.max_regions, 1, kInt},
      {"opencl_cache_bytes", opencl.cache_bytes, 0, kLarge},
      {"opencl_memory_bytes", opencl.memory_bytes, 0, kLarge},
      {"max_connection_age, in milliseconds,",
       options.max_connection_age.count(), 0, kInt},
      {"max_connection_age_grace, in milliseconds,",
       options.max_connection_age_grace.count(), 0, kInt},
  };
  for (const auto& [flag, value, min, max] : ranges) {
    if (value < min || value > max) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--", flag, " is ", value, "; expected ", min, " to ", max));
    }
  }
  return CheckAddresses(options);
}

absl::Status AddOpenClDevices(const Options& options,
                              std::vector<std::unique_ptr<Device>>& devices) {
  if (!options.opencl.has_value()) {
    return options.require_device
               ? absl::InvalidArgumentError("--require_device needs --opencl")
               : absl::OkStatus();
  }
  auto found = CreateOpenClDevices(*options.opencl);
  if (found.ok()) {
    std::ranges::move(*found, std::back_inserter(devices));
  } else if (options.require_device) {
    return absl::FailedPreconditionError(
        absl::StrCat("--require_device: ", found.status().message()));
  } else {
    LOG(WARNING) << "serving on the CPU alone: " << found.status().message();
  }
  return absl::OkStatus();
}

void LimitConnectionAge(const Options& options, grpc::ServerBuilder& builder) {
  if (options.max_connection_age.count() == 0) return;
  builder.AddChannelArgument(
      GRPC_ARG_MAX_CONNECTION_AGE_MS,
      static_cast<int>(options.max_connection_age.count()));
  builder.AddChannelArgument(
      GRPC_ARG_MAX_CONNECTION_AGE_GRACE_MS,
      static_cast<int>(options.max_connection_age_grace.count()));
}

void WarnIfExposed(std::string_view address, const SecurityOptions& security) {
  const std::string exposure = ExposureWarning(address, security);
  LOG_IF(WARNING, !exposure.empty()) << exposure;
}

class GrpcServer final : public Server {
 public:
  GrpcServer(const Options& options, Tokens tokens,
             std::vector<std::unique_ptr<Device>> devices)
      : engine_(std::move(devices), options.engine),
        tokens_(std::move(tokens)),
        metrics_(engine_),
        ledger_(tokens_, metrics_),
        shared_memory_(options.shared_memory),
        transport_(
            options.calls, ledger_, [this] { engine_.DropCancelled(); },
            [this] { return engine_.HeldBytes(); }),
        loader_(engine_, transport_.decoders()),
        versions_(engine_, loader_, transport_.memory(),
                  options.calls.message_bytes, options.import),
        folder_(options.model_dir, engine_.models(), versions_),
        shutdown_delay_(options.shutdown_delay) {
    AddCatalogRpcs(engine_, loader_, shared_memory_, transport_);
    AddRunRpcs(engine_, loader_, shared_memory_, transport_);
    AddMetadataRpcs(engine_, options.engine.batch, shared_memory_, ready_,
                    transport_);
    AddInferRpcs(engine_, shared_memory_, transport_);
    AddRepositoryRpcs(engine_.models(), folder_, transport_);
    AddRegionRpcs(shared_memory_, transport_);
  }

  ~GrpcServer() override {
    shutdown_delay_ = {};
    Shutdown(std::chrono::nanoseconds(0));
  }

  absl::Status Serve(const Options& options) {
    const std::vector<std::string_view> services = {
        ConvServiceDescriptor().full_name(),
        InferenceServiceDescriptor().full_name()};
    QCONV_ASSIGN_OR_RETURN(
        const auto credentials,
        MakeCredentials(options.security, tokens_, services));
    if (!options.metrics_listen.empty()) {
      QCONV_ASSIGN_OR_RETURN(
          metrics_endpoint_,
          MetricsEndpoint::Start(options.metrics_listen, metrics_,
                                 {engine_, transport_.requests(),
                                  transport_.memory(), transport_.streams()}));
    }
    QCONV_RETURN_IF_ERROR(folder_.Start(options.model_dir_poll));
    static std::once_flag once;
    std::call_once(once, [] {
      grpc::EnableDefaultHealthCheckService(true);
      grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    });

    QCONV_RETURN_IF_ERROR(CheckUnused(options.listen));
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(options.listen, credentials, &port);
    // Otherwise a second server would quietly share the port and its calls.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    LimitConnectionAge(options, builder);
    transport_.Configure(builder);
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) {
      return absl::UnavailableError(absl::StrCat(
          "cannot listen on ", Quoted(options.listen),
          IsUnixSocket(options.listen)
              ? ": its folder is missing or not writable, or another kind of "
                "file has its name"
              : ": the address is in use or is not this machine's"));
    }
    for (const std::string_view service : services) {
      server_->GetHealthCheckService()->SetServingStatus(std::string(service),
                                                         true);
    }
    address_ = options.listen;
    if (!IsUnixSocket(address_)) {
      address_.resize(address_.rfind(':') + 1);
      absl::StrAppend(&address_, port);
    }
    QCONV_RETURN_IF_ERROR(shared_memory_.Start(address_));
    ready_ = true;
    WarnIfExposed(address_, options.security);
    if (options.http_listen.empty()) return absl::OkStatus();
    QCONV_ASSIGN_OR_RETURN(
        http_, HttpServer::Start({options.http_listen, options.security,
                                  options.engine.limits.output_bytes,
                                  options.max_connection_age},
                                 transport_));
    WarnIfExposed(http_->address(), options.security);
    return absl::OkStatus();
  }

  std::string address() const override { return address_; }

  std::string http_address() const override {
    return http_ == nullptr ? "" : http_->address();
  }

  std::string metrics_address() const override {
    return metrics_endpoint_ == nullptr ? "" : metrics_endpoint_->address();
  }

  CallUsage usage() const override { return transport_.usage(); }

  void ReloadModels() override { folder_.Reload(); }

  void Shutdown(std::chrono::nanoseconds grace) override {
    if (server_ == nullptr) return;
    ready_ = false;
    server_->GetHealthCheckService()->Shutdown();
    std::this_thread::sleep_for(shutdown_delay_);
    versions_.Stop();
    if (http_ != nullptr) http_->Drain();
    // Ends once every call is done, so nothing uses the members afterwards.
    const auto stopped = std::async(std::launch::async, [this, grace] {
      server_->Shutdown(std::chrono::system_clock::now() + grace);
    });
    const Time deadline = SteadyNow() + grace;
    transport_.Drain(deadline);
    http_.reset();
    // Health watches and reflection streams never end by themselves.
    if (stopped.wait_for(kLingerTime) == std::future_status::timeout) {
      transport_.Drain(deadline);  // A last call may have slipped in.
      grpc_server_cancel_all_calls(server_->c_server());
    }
    stopped.wait();
    server_.reset();
  }

 private:
  Engine engine_;
  const Tokens tokens_;
  Metrics metrics_;
  CallLedger ledger_;
  SharedMemory shared_memory_;
  std::atomic<bool> ready_ = false;
  Transport transport_;
  ModelLoader loader_;
  VersionLoader versions_;
  ModelFolder folder_;
  std::unique_ptr<MetricsEndpoint> metrics_endpoint_;
  std::chrono::nanoseconds shutdown_delay_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<HttpServer> http_;
  std::string address_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Options& options) {
  std::vector<std::unique_ptr<Device>> devices;
  QCONV_ASSIGN_OR_RETURN(devices.emplace_back(), CreateCpuDevice(options.cpu));
  QCONV_RETURN_IF_ERROR(AddOpenClDevices(options, devices));
  return StartOnDevices(options, std::move(devices));
}

absl::StatusOr<std::unique_ptr<Server>> Server::StartOnDevices(
    const Options& options, std::vector<std::unique_ptr<Device>> devices) {
  QCONV_RETURN_IF_ERROR(CheckOptions(options));
  QCONV_ASSIGN_OR_RETURN(Tokens tokens, Tokens::Read(options.security));
  auto server = std::make_unique<GrpcServer>(options, std::move(tokens),
                                             std::move(devices));
  QCONV_RETURN_IF_ERROR(server->Serve(options));
  return server;
}

}  // namespace qconv::server
