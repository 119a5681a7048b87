// The server's command line.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/reflection.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/log/log.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "base/printable.h"
#include "base/text.h"
#include "base/version.h"
#include "server/environment_flags.h"
#include "server/memory/default_limits.h"
#include "server/memory/process_memory.h"
#include "server/monitoring/log.h"
#include "server/server.h"
#include "server/stop_signal.h"

namespace {

constexpr qconv::server::SharedMemoryOptions kSharedMemory;

const qconv::server::DefaultLimits& Defaults() {
  static const qconv::server::DefaultLimits limits(
      qconv::server::UsableMemoryBytes());
  return limits;
}

// Where the XDG Base Directory Specification puts it, or nowhere.
std::string DefaultCacheDir(std::string_view name) {
  const char* const cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache == '/') return absl::StrCat(cache, "/", name);
  const char* const home = std::getenv("HOME");
  return home == nullptr ? "" : absl::StrCat(home, "/.cache/", name);
}

}  // namespace

ABSL_FLAG(std::string, listen, qconv::server::Options().listen,
          "HOST:PORT, where port 0 takes a free one, or unix:PATH.");
ABSL_FLAG(
    std::string, http_listen, "",
    "HOST:PORT for the Open Inference Protocol over HTTP. Empty serves none.");
ABSL_FLAG(int, threads, 0,
          "Threads that compute. 0 follows the affinity mask and the cgroup's "
          "CPU quota.");
ABSL_FLAG(std::string, instruction_set, "",
          absl::StrCat("One of ",
                       absl::StrJoin(qconv::CpuInstructionSets(), ", "),
                       ". Empty takes the best that the processor has."));
ABSL_FLAG(
    std::string, model_dir, "",
    "A folder of NAME.qconv, NAME.onnx, NAME.tflite or NAME/VERSION/model.* "
    "to serve. SIGHUP reads it again.");
ABSL_FLAG(absl::Duration, model_dir_poll, absl::ZeroDuration(),
          "How often --model_dir is read again, such as 10s. 0 is never.");
ABSL_FLAG(std::string, importer, qconv::server::ImportOptions().program,
          "The program that converts ONNX and TFLite files.");
ABSL_FLAG(std::string, import_cache_dir, DefaultCacheDir("qconv-imports"),
          "Keeps converted models. Empty keeps none.");
ABSL_FLAG(int64_t, import_cache_bytes,
          qconv::server::ImportOptions().cache_bytes,
          "The size of --import_cache_dir.");
ABSL_FLAG(absl::Duration, shutdown_delay, absl::ZeroDuration(),
          "How long new calls are still served after SIGTERM or SIGINT, while "
          "health says NOT_SERVING.");
ABSL_FLAG(absl::Duration, shutdown_grace, absl::Seconds(10),
          "How long accepted requests may go on after --shutdown_delay.");

ABSL_FLAG(absl::Duration, max_connection_age, absl::ZeroDuration(),
          "When a client is asked to connect again, so that it finds new "
          "replicas. 0 is never.");
ABSL_FLAG(
    absl::Duration, max_connection_age_grace,
    absl::FromChrono(qconv::server::Options().max_connection_age_grace),
    "How long calls may go on past --max_connection_age. inf is for good.");

ABSL_FLAG(std::string, tls_cert, "", "A PEM certificate chain. Turns on TLS.");
ABSL_FLAG(std::string, tls_key, "", "The PEM key of --tls_cert.");
ABSL_FLAG(std::string, tls_client_ca, "",
          "PEM certificates, one of which must have signed each client's.");
ABSL_FLAG(std::string, token_file, "",
          "Bearer tokens, one a line, that may run and read.");
ABSL_FLAG(std::string, admin_token_file, "",
          "Bearer tokens that may also create, name, delete, load and inspect "
          "models.");

ABSL_FLAG(bool, shared_memory, false,
          "Let clients pass tensors in POSIX shared memory. --listen must be a "
          "loopback address or a Unix socket.");
ABSL_FLAG(int64_t, max_shared_memory_bytes, kSharedMemory.max_bytes,
          "The size of the shared memory objects that are mapped.");
ABSL_FLAG(int64_t, max_shared_memory_regions, kSharedMemory.max_regions,
          "Mapped shared memory objects, and again registered regions.");

ABSL_FLAG(std::string, metrics_listen, "",
          "HOST:PORT for Prometheus metrics. Empty serves none.");
ABSL_FLAG(qconv::server::LogFormat, log_format, qconv::server::LogFormat::kText,
          "text or json.");
ABSL_FLAG(bool, log_requests, false,
          "Log every request, and not only a sample of those that fail.");

ABSL_FLAG(bool, opencl, true, "Whether to look for OpenCL devices.");
ABSL_FLAG(bool, require_device, false,
          "Fail at start if there is no OpenCL device.");
ABSL_FLAG(std::string, opencl_cache_dir, DefaultCacheDir("qconv"),
          "Keeps built kernels and the tuner's choices. Empty keeps none.");
ABSL_FLAG(int64_t, opencl_cache_bytes, qconv::OpenClOptions().cache_bytes,
          "The size of --opencl_cache_dir.");
ABSL_FLAG(int64_t, opencl_memory_bytes, qconv::OpenClOptions().memory_bytes,
          "Memory for weights and tensors on each OpenCL device. 0 takes three "
          "quarters of what it has.");
ABSL_FLAG(bool, opencl_tune, false,
          "Time each layer's tiles in the background, and use the fastest.");

ABSL_FLAG(
    int64_t, max_batch_size, Defaults().engine.batch.max_size,
    "Images in a batch, or 0 for what suits each device. A larger request "
    "runs alone.");
ABSL_FLAG(absl::Duration, batch_delay,
          absl::FromChrono(Defaults().engine.batch.delay),
          "How long a request may wait for its batch to fill, such as 500us.");

ABSL_FLAG(int64_t, max_message_bytes, Defaults().calls.message_bytes,
          "The size of a request message.");
ABSL_FLAG(int64_t, max_model_bytes, Defaults().engine.limits.model_bytes,
          "The size of a model's weights, and again of their packed form.");
ABSL_FLAG(int64_t, max_output_bytes, Defaults().engine.limits.output_bytes,
          "The size of a request's outputs.");
ABSL_FLAG(int64_t, max_intermediate_bytes,
          Defaults().engine.limits.intermediate_bytes,
          "The size of one image's intermediate tensors that live at once.");
ABSL_FLAG(int64_t, max_multiply_adds, Defaults().engine.limits.multiply_adds,
          "The arithmetic of a request, padding included.");

ABSL_FLAG(int64_t, max_requests, Defaults().calls.requests,
          "Requests in progress.");
ABSL_FLAG(int64_t, max_request_memory_bytes,
          Defaults().calls.request_memory_bytes,
          "The memory of the requests in progress and their replies.");
ABSL_FLAG(int64_t, max_receive_memory_bytes,
          Defaults().calls.receive_memory_bytes,
          "The memory of messages that are arriving or not yet parsed.");
ABSL_FLAG(
    absl::Duration, client_timeout,
    absl::FromChrono(Defaults().calls.client_timeout),
    "How long a client may take to send a unary request or to take a reply.");
ABSL_FLAG(int64_t, max_queued_requests,
          Defaults().engine.batch.max_queued_requests,
          "Requests that wait for one model on one device.");
ABSL_FLAG(int64_t, max_streams, Defaults().calls.streams, "Open streams.");
ABSL_FLAG(int64_t, max_stream_requests, Defaults().calls.stream_requests,
          "Unanswered requests at which the server stops reading a stream.");

ABSL_FLAG(int64_t, model_cache_bytes, Defaults().engine.model_cache_bytes,
          "Memory for the models that clients create.");
ABSL_FLAG(int64_t, layer_cache_bytes, Defaults().engine.layer_cache_bytes,
          "Memory for the layers of Convolve calls.");
ABSL_FLAG(int64_t, plan_cache_bytes, Defaults().engine.plan_cache_bytes,
          "Memory for plans, one per model and input size.");
ABSL_FLAG(int64_t, max_uncached_model_bytes,
          Defaults().engine.uncached_model_bytes,
          "Memory for models that are being packed, or that requests hold "
          "outside the caches.");

namespace qconv::server {
namespace {

std::optional<OpenClOptions> OpenClFromFlags() {
  using absl::GetFlag;
  if (!GetFlag(FLAGS_opencl)) return std::nullopt;
  return OpenClOptions{.cache_dir = GetFlag(FLAGS_opencl_cache_dir),
                       .cache_bytes = GetFlag(FLAGS_opencl_cache_bytes),
                       .memory_bytes = GetFlag(FLAGS_opencl_memory_bytes),
                       .tune = GetFlag(FLAGS_opencl_tune)};
}

// The default makes room for a --max_message_bytes that was raised.
int64_t ReceiveMemoryFromFlags() {
  const int64_t bytes = absl::GetFlag(FLAGS_max_receive_memory_bytes);
  if (bytes != Defaults().calls.receive_memory_bytes) return bytes;
  return std::max(bytes,
                  LeastReceiveMemory(std::clamp<int64_t>(
                      absl::GetFlag(FLAGS_max_message_bytes), 0, INT32_MAX)));
}

// gRPC takes the largest `int` for no end.
std::chrono::milliseconds ConnectionGraceFromFlags() {
  const absl::Duration grace = absl::GetFlag(FLAGS_max_connection_age_grace);
  return grace == absl::InfiniteDuration()
             ? std::chrono::milliseconds(INT32_MAX)
             : absl::ToChronoMilliseconds(grace);
}

Options OptionsFromFlags() {
  using absl::GetFlag;
  return {
      .listen = GetFlag(FLAGS_listen),
      .cpu = {.threads = GetFlag(FLAGS_threads),
              .instruction_set = GetFlag(FLAGS_instruction_set)},
      .opencl = OpenClFromFlags(),
      .require_device = GetFlag(FLAGS_require_device),
      .model_dir = GetFlag(FLAGS_model_dir),
      .model_dir_poll =
          absl::ToChronoNanoseconds(GetFlag(FLAGS_model_dir_poll)),
      .import = {.program = GetFlag(FLAGS_importer),
                 .cache_dir = GetFlag(FLAGS_import_cache_dir),
                 .cache_bytes = GetFlag(FLAGS_import_cache_bytes)},
      .engine = {.limits = {.model_bytes = GetFlag(FLAGS_max_model_bytes),
                            .output_bytes = GetFlag(FLAGS_max_output_bytes),
                            .intermediate_bytes =
                                GetFlag(FLAGS_max_intermediate_bytes),
                            .multiply_adds = GetFlag(FLAGS_max_multiply_adds)},
                 .batch = {.max_size = GetFlag(FLAGS_max_batch_size),
                           .delay = absl::ToChronoNanoseconds(
                               GetFlag(FLAGS_batch_delay)),
                           .max_queued_requests =
                               GetFlag(FLAGS_max_queued_requests)},
                 .model_cache_bytes = GetFlag(FLAGS_model_cache_bytes),
                 .layer_cache_bytes = GetFlag(FLAGS_layer_cache_bytes),
                 .plan_cache_bytes = GetFlag(FLAGS_plan_cache_bytes),
                 .uncached_model_bytes =
                     GetFlag(FLAGS_max_uncached_model_bytes)},
      .calls = {.message_bytes = GetFlag(FLAGS_max_message_bytes),
                .requests = GetFlag(FLAGS_max_requests),
                .request_memory_bytes = GetFlag(FLAGS_max_request_memory_bytes),
                .receive_memory_bytes = ReceiveMemoryFromFlags(),
                .streams = GetFlag(FLAGS_max_streams),
                .stream_requests = GetFlag(FLAGS_max_stream_requests),
                .client_timeout =
                    absl::ToChronoNanoseconds(GetFlag(FLAGS_client_timeout)),
                .process_memory_bytes = Defaults().calls.process_memory_bytes},
      .security = {.tls_cert = GetFlag(FLAGS_tls_cert),
                   .tls_key = GetFlag(FLAGS_tls_key),
                   .tls_client_ca = GetFlag(FLAGS_tls_client_ca),
                   .token_file = GetFlag(FLAGS_token_file),
                   .admin_token_file = GetFlag(FLAGS_admin_token_file)},
      .shared_memory = {.enabled = GetFlag(FLAGS_shared_memory),
                        .max_bytes = GetFlag(FLAGS_max_shared_memory_bytes),
                        .max_regions =
                            GetFlag(FLAGS_max_shared_memory_regions)},
      .http_listen = GetFlag(FLAGS_http_listen),
      .metrics_listen = GetFlag(FLAGS_metrics_listen),
      .max_connection_age =
          absl::ToChronoMilliseconds(GetFlag(FLAGS_max_connection_age)),
      .max_connection_age_grace = ConnectionGraceFromFlags(),
      .shutdown_delay =
          absl::ToChronoNanoseconds(GetFlag(FLAGS_shutdown_delay)),
  };
}

int Serve() {
  // An endless grace would overflow the clock.
  const std::chrono::nanoseconds grace = absl::ToChronoNanoseconds(
      std::clamp(absl::GetFlag(FLAGS_shutdown_grace), absl::ZeroDuration(),
                 absl::Hours(24 * 365)));
  const Options options = OptionsFromFlags();
  const absl::StatusOr<std::unique_ptr<Server>> server = Server::Start(options);
  if (!server.ok()) {
    LOG(ERROR) << "cannot start: " << Printable(server.status().message());
    return EXIT_FAILURE;
  }
  StopSignal::BeginServing(options.shutdown_delay + grace);
  std::cout << "listening on " << (*server)->address() << '\n';
  if (const std::string metrics = (*server)->metrics_address();
      !metrics.empty()) {
    std::cout << "metrics on " << metrics << '\n';
  }
  if (const std::string http = (*server)->http_address(); !http.empty()) {
    std::cout << "HTTP on " << http << '\n';
  }
  std::cout << std::flush;

  while (StopSignal::Await() == StopSignal::kReload) (*server)->ReloadModels();
  (*server)->Shutdown(grace);
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace qconv::server

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage(
      "serves quantized convolutions over gRPC and HTTP. A flag can also come "
      "from the "
      "environment, as QCONV_<FLAG IN CAPITALS>.");
  absl::FlagsUsageConfig usage;
  usage.version_string = [] {
    return absl::StrCat("qconv_server ", qconv::kVersion, "\n");
  };
  absl::SetFlagsUsageConfig(usage);
  const absl::Status environment = qconv::server::SetFlagsFromEnvironment(
      absl::GetFlagReflectionHandle(FLAGS_listen).Filename());
  if (!environment.ok()) {
    std::cerr << "qconv_server: " << environment.message() << '\n';
    return EXIT_FAILURE;
  }
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  if (arguments.size() > 1) {
    std::cerr << "qconv_server: unexpected argument "
              << qconv::Quoted(arguments[1]) << "; see --help\n";
    return EXIT_FAILURE;
  }
  qconv::server::StopSignal::Watch();
  qconv::server::InitializeLog(absl::GetFlag(FLAGS_log_format),
                               absl::GetFlag(FLAGS_log_requests));
  const int status = qconv::server::Serve();
  qconv::server::FlushLog();
  return status;
}
