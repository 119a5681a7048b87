// A model's throughput for many streams that each send one image at a time,
// beside the engine's own.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <fstream>
#include <future>
#include <iostream>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/synchronization/blocking_counter.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "bench/counts.h"
#include "bench/race.h"
#include "bench/service/modes.h"
#include "engine/cpu/cpu_device.h"
#include "engine/device.h"
#include "engine/model/inputs.h"
#include "engine/opencl/opencl_device.h"
#include "proto/convert/convert.h"
#include "qconv/client.h"
#include "qconv/model_file.h"
#include "qconv/shared_buffer.h"

ABSL_FLAG(std::string, model, "",
          "For batching: a .qconv file with one 8-bit input and one output.");
ABSL_FLAG(std::vector<std::string>, streams, {"64"},
          "For batching: counts of streams, up to 256.");
ABSL_FLAG(std::vector<std::string>, connections, {"4"},
          "For batching: counts of connections that the streams share.");
ABSL_FLAG(double, turn_seconds, 1, "For batching: the time of one turn.");
ABSL_FLAG(int, turns, 5, "For batching: the turns that each side gets.");

namespace qconv::bench {
namespace {

using Timer = std::chrono::steady_clock;

constexpr int kBatch = 32;
// The side of an image whose size the model leaves open.
constexpr int64_t kImageSide = 224;

double Since(Timer::time_point start) {
  return std::chrono::duration<double>(Timer::now() - start).count();
}

// The processor time that a process has used, from proc_pid_stat(5).
double BusySeconds(pid_t pid) {
  constexpr int kFieldsBeforeUserTime = 13;
  std::ifstream stat(absl::StrCat("/proc/", pid, "/stat"));
  std::string skipped;
  for (int i = 0; i < kFieldsBeforeUserTime; ++i) stat >> skipped;
  double user = 0;
  double system = 0;
  stat >> user >> system;
  return (user + system) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

// A run of one image, and the output that it has when it runs alone.
struct Example {
  v1::RunRequest request;
  std::string output;
};

absl::StatusOr<std::vector<Example>> MakeExamples(const Client& client,
                                                  const v1::ModelInfo& model,
                                                  const std::string& device) {
  if (model.inputs_size() != 1 || model.outputs_size() != 1 ||
      (model.inputs(0).data_type() != v1::DATA_TYPE_INT8 &&
       model.inputs(0).data_type() != v1::DATA_TYPE_UINT8)) {
    return absl::InvalidArgumentError(
        "--model: expected one 8-bit input and one output");
  }
  v1::RunRequest request;
  request.set_model_id(model.id());
  v1::Tensor& input = *request.add_inputs();
  input.set_data_type(model.inputs(0).data_type());
  input.set_layout(model.inputs(0).layout());
  for (const int64_t size : model.inputs(0).shape()) {
    input.add_shape(size == kAnySize ? kImageSide : size);
  }
  input.set_shape(0, 1);
  std::vector<Example> examples;
  bool same = true;
  for (int i = 0; i < kBatch; ++i) {
    input.set_data(RandomBytes(ByteSize(FromProto(input).info), i));
    request.set_device("cpu");
    QCONV_ASSIGN_OR_RETURN(const v1::RunResponse on_cpu, client.Run(request));
    request.set_device(device);
    QCONV_ASSIGN_OR_RETURN(const v1::RunResponse reply, client.Run(request));
    same &= reply.outputs(0).data() == on_cpu.outputs(0).data();
    examples.push_back({request, reply.outputs(0).data()});
  }
  std::cout << "Every output is compared with a lone run's. Those "
            << (same ? "equal" : "DIFFER FROM") << " cpu's.\n";
  return examples;
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(const std::string& id,
                                                   std::string cache_dir) {
  if (id == "cpu") return CreateCpuDevice({});
  QCONV_ASSIGN_OR_RETURN(
      auto devices, CreateOpenClDevices({.cache_dir = std::move(cache_dir)}));
  for (std::unique_ptr<OpenClDevice>& device : devices) {
    if (id == "opencl" || id == device->info().id) return std::move(device);
  }
  return absl::InvalidArgumentError("--device: there is no " + id);
}

// Images a second, for batches of the examples from `threads` threads, with the
// copies to and from the device.
absl::StatusOr<double> EngineRate(const Model& model, PreparedModel& prepared,
                                  std::span<const Example> examples,
                                  int threads) {
  QCONV_ASSIGN_OR_RETURN(
      const std::vector<TensorView> bound,
      BindInputs(model, {FromProto(examples[0].request.inputs(0))}));
  QCONV_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(model, bound, {}));
  const auto run_thread = [&]() -> absl::StatusOr<double> {
    std::array<std::string, kBatch> outputs;
    std::array<const uint8_t*, kBatch> sources = {};
    std::array<uint8_t*, kBatch> destinations = {};
    std::array<Image, kBatch> images;
    for (int i = 0; i < kBatch; ++i) {
      outputs[i].resize(examples[i].output.size());
      sources[i] = FromProto(examples[i].request.inputs(0)).data.data();
      destinations[i] = reinterpret_cast<uint8_t*>(outputs[i].data());
      images[i] = {.inputs = &sources[i], .outputs = &destinations[i]};
    }
    QCONV_RETURN_IF_ERROR(prepared.Execute(plan, images).status());
    const auto start = Timer::now();
    double count = 0;
    do {
      QCONV_RETURN_IF_ERROR(prepared.Execute(plan, images).status());
      count += kBatch;
    } while (Since(start) < absl::GetFlag(FLAGS_turn_seconds));
    const double rate = count / Since(start);
    if (!std::ranges::equal(outputs, examples, {}, {}, &Example::output)) {
      return absl::DataLossError("the engine's batch differs from lone runs");
    }
    return rate;
  };
  std::vector<std::future<absl::StatusOr<double>>> rates(threads);
  for (auto& rate : rates) rate = std::async(std::launch::async, run_thread);
  double total = 0;
  for (auto& rate : rates) {
    QCONV_ASSIGN_OR_RETURN(const double one, rate.get());
    total += one;
  }
  return total;
}

// Sums over runs.
struct Totals {
  double runs = 0;
  double batches = 0;
  double round_trip = 0;
  double queue = 0;
  double compute = 0;
};

// A stream that sends its next run when the last one is answered.
class Sender {
 public:
  Sender(const Client& client, const Example& example, SharedBuffer buffer)
      : example_(example),
        buffer_(std::move(buffer)),
        in_place_(example.request),
        stream_(client) {
    const std::string& input = example.request.inputs(0).data();
    std::ranges::copy(input, buffer_.values().begin());
    in_place_.mutable_inputs(0)->clear_data();
    *in_place_.add_input_memory() = buffer_.Range(0, std::ssize(input));
    *in_place_.add_output_memory() =
        buffer_.Range(OutputOffset(example), std::ssize(example.output));
  }

  static int64_t OutputOffset(const Example& example) {
    return RoundUp(std::ssize(example.request.inputs(0).data()), 64);
  }

  void SendUntil(Timer::time_point end, bool shared,
                 absl::BlockingCounter& running) {
    const auto output = buffer_.values().subspan(OutputOffset(example_));
    std::ranges::fill(output, 0);
    stream_.Run(
        shared ? in_place_ : example_.request,
        [=, this, &running,
         start = Timer::now()](const absl::StatusOr<v1::RunResponse>& reply) {
          status_ = reply.status();
          if (reply.ok()) {
            Count(*reply, Since(start),
                  shared ? std::string_view(
                               reinterpret_cast<const char*>(output.data()),
                               output.size())
                         : reply->outputs(0).data());
          }
          if (status_.ok() && Timer::now() < end) {
            return SendUntil(end, shared, running);
          }
          running.DecrementCount();
        });
  }

  // Moves what it has counted to `totals`.
  absl::Status Collect(Totals& totals) {
    totals.runs += totals_.runs;
    totals.batches += totals_.batches;
    totals.round_trip += totals_.round_trip;
    totals.queue += totals_.queue;
    totals.compute += totals_.compute;
    totals_ = {};
    return status_;
  }

 private:
  void Count(const v1::RunResponse& reply, double seconds,
             std::string_view output) {
    if (output != example_.output) {
      status_ = absl::DataLossError("an output differs from a lone run's");
    }
    totals_.runs += 1;
    totals_.batches += 1.0 / reply.stats().batch_size();
    totals_.round_trip += seconds;
    totals_.queue += Seconds(reply.stats().queue_time());
    totals_.compute += Seconds(reply.stats().compute_time());
  }

  const Example& example_;
  const SharedBuffer buffer_;
  v1::RunRequest in_place_;
  absl::Status status_;
  Totals totals_;
  RunStream stream_;
};

// The streams to one server, and what their turns have measured.
class Load {
 public:
  explicit Load(const ServerProcess& server) : server_(server) {}

  absl::Status Open(std::span<const Example> examples, int streams,
                    int connections) {
    for (int i = 0; i < connections; ++i) {
      clients_.emplace_back(server_.address(),
                            ClientOptions{.shared_memory = false});
    }
    for (int i = 0; i < streams; ++i) {
      const Example& example = examples[i % examples.size()];
      QCONV_ASSIGN_OR_RETURN(
          SharedBuffer buffer,
          SharedBuffer::Create(Sender::OutputOffset(example) +
                               std::ssize(example.output)));
      senders_.emplace_back(clients_[i % connections], example,
                            std::move(buffer));
    }
    for (const bool shared : {false, true}) {
      QCONV_RETURN_IF_ERROR(TakeTurn(shared));
    }
    results_ = {};  // Those were to warm up.
    return absl::OkStatus();
  }

  absl::Status TakeTurn(bool shared) {
    Result& result = results_[shared ? 1 : 0];
    const double runs_before = result.totals.runs;
    result.server_seconds -= BusySeconds(server_.pid());
    result.client_seconds -= BusySeconds(getpid());
    absl::BlockingCounter running(static_cast<int>(senders_.size()));
    const auto start = Timer::now();
    const auto end =
        start +
        std::chrono::duration_cast<Timer::duration>(
            std::chrono::duration<double>(absl::GetFlag(FLAGS_turn_seconds)));
    for (Sender& sender : senders_) sender.SendUntil(end, shared, running);
    running.Wait();
    const double seconds = Since(start);
    result.server_seconds += BusySeconds(server_.pid());
    result.client_seconds += BusySeconds(getpid());
    for (Sender& sender : senders_) {
      QCONV_RETURN_IF_ERROR(sender.Collect(result.totals));
    }
    result.rates.push_back((result.totals.runs - runs_before) / seconds);
    return absl::OkStatus();
  }

  double Rate(bool shared) const {
    return Median(results_[shared ? 1 : 0].rates);
  }

  void PrintRow(bool shared, int max_batch, double unbatched_rate,
                double engine_rate) const {
    const Result& result = results_[shared ? 1 : 0];
    const auto& [runs, batches, round_trip, queue, compute] = result.totals;
    std::cout << absl::StreamFormat(
                     "| %d | %d | %s | %d | %.1f | %.2f | %.2f | %.1f | %.0f "
                     "| %.0f | %.0f | %.0f | %.0f |\n",
                     senders_.size(), clients_.size(),
                     shared ? "shared memory" : "messages", max_batch,
                     Rate(shared), Rate(shared) / unbatched_rate,
                     Rate(shared) / engine_rate, runs / batches,
                     1e6 * queue / runs, 1e6 * compute / runs,
                     1e6 * (round_trip - queue - compute) / runs,
                     1e6 * result.server_seconds / runs,
                     1e6 * result.client_seconds / runs)
              << std::flush;
  }

 private:
  struct Result {
    std::vector<double> rates;
    Totals totals;
    double server_seconds = 0;
    double client_seconds = 0;
  };

  const ServerProcess& server_;
  std::deque<Client> clients_;
  std::deque<Sender> senders_;
  // With messages, and with shared memory.
  std::array<Result, 2> results_;
};

// `servers` are without batching and with it.
absl::Status PrintRows(std::span<const std::unique_ptr<ServerProcess>> servers,
                       std::span<const Example> examples, int streams,
                       int connections, double engine_rate) {
  Load unbatched(*servers[0]);
  Load batched(*servers[1]);
  QCONV_RETURN_IF_ERROR(unbatched.Open(examples, streams, connections));
  QCONV_RETURN_IF_ERROR(batched.Open(examples, streams, connections));
  for (int turn = 0; turn < absl::GetFlag(FLAGS_turns); ++turn) {
    for (const bool shared : {false, true}) {
      QCONV_RETURN_IF_ERROR(unbatched.TakeTurn(shared));
      QCONV_RETURN_IF_ERROR(batched.TakeTurn(shared));
    }
  }
  for (const bool shared : {false, true}) {
    unbatched.PrintRow(shared, 1, unbatched.Rate(shared), engine_rate);
    batched.PrintRow(shared, kBatch, unbatched.Rate(shared), engine_rate);
  }
  return absl::OkStatus();
}

// Returns the best rate, over the numbers of batches that run at once.
absl::StatusOr<double> PrintEngineRates(const Device& device,
                                        const Model& model,
                                        PreparedModel& prepared,
                                        std::span<const Example> examples) {
  double best = 0;
  for (int threads = 1; threads <= device.concurrent_batches(); ++threads) {
    std::vector<double> rates(absl::GetFlag(FLAGS_turns));
    for (double& rate : rates) {
      QCONV_ASSIGN_OR_RETURN(rate,
                             EngineRate(model, prepared, examples, threads));
    }
    best = std::max(best, Median(rates));
    std::cout << absl::StreamFormat(
        "The engine on %s, batches of %d, %d at a time: %.1f images/s\n",
        device.info().name, kBatch, threads, Median(rates));
  }
  return best;
}

absl::StatusOr<v1::Model> ReadModel() {
  const std::string path = absl::GetFlag(FLAGS_model);
  if (path.empty()) return absl::InvalidArgumentError("batching needs --model");
  QCONV_ASSIGN_OR_RETURN(v1::Model model, ReadModelFile(path));
  QCONV_RETURN_IF_ERROR(CheckKnownFields(model));
  return model;
}

}  // namespace

absl::Status PrintBatching(Launcher& launcher, const std::string& device_id) {
  QCONV_ASSIGN_OR_RETURN(const std::vector<int> stream_counts,
                         ParseCounts("streams", absl::GetFlag(FLAGS_streams)));
  QCONV_ASSIGN_OR_RETURN(
      const std::vector<int> connection_counts,
      ParseCounts("connections", absl::GetFlag(FLAGS_connections)));
  if (absl::GetFlag(FLAGS_turns) < 1) {
    return absl::InvalidArgumentError("--turns must be positive");
  }
  v1::CreateModelRequest creation;
  QCONV_ASSIGN_OR_RETURN(*creation.mutable_model(), ReadModel());

  // Before this process loads OpenCL, after which its children were seen to
  // find only the first driver. The streams of one setting may still be closing
  // when the next ones open.
  std::vector<std::unique_ptr<ServerProcess>> servers;
  for (const int max_batch : {1, kBatch}) {
    servers.push_back(launcher.Server(
        {absl::StrCat("--max_batch_size=", max_batch), "--max_streams=1024",
         device_id == "cpu" ? "--noopencl" : "--require_device"}));
  }

  // Before the servers, so that they find its kernels in the cache.
  QCONV_ASSIGN_OR_RETURN(const std::unique_ptr<Device> device,
                         OpenDevice(device_id, launcher.OpenClCache()));
  QCONV_ASSIGN_OR_RETURN(Model checked,
                         Model::Create(FromProto(creation.model()), {}));
  const auto model = std::make_shared<const Model>(std::move(checked));
  QCONV_ASSIGN_OR_RETURN(const std::unique_ptr<PreparedModel> prepared,
                         device->Prepare(model, {}));

  std::vector<Example> examples;
  for (const std::unique_ptr<ServerProcess>& server : servers) {
    const Client client(server->address());
    QCONV_ASSIGN_OR_RETURN(const v1::ServerInfo about,
                           client.GetServerInfo({}));
    if (std::ranges::count(about.devices(), device->info().name,
                           &v1::DeviceInfo::name) == 0) {
      return absl::NotFoundError("the server lacks " + device->info().name);
    }
    QCONV_ASSIGN_OR_RETURN(const v1::ModelInfo info,
                           client.CreateModel(creation));
    if (!examples.empty()) continue;
    QCONV_ASSIGN_OR_RETURN(examples, MakeExamples(client, info, device_id));
  }
  QCONV_ASSIGN_OR_RETURN(
      const double engine_rate,
      PrintEngineRates(*device, *model, *prepared, examples));

  std::cout << "\nRates are medians of turns. Times are means, in us a run.\n\n"
               "| Streams | Connections | Tensors in | Max batch | Images/s "
               "| Over max batch 1 | Over the engine | Mean batch | Queue "
               "| Device | Elsewhere | Server's CPU | Client's CPU |\n"
               "|--:|--:|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n";
  for (const int streams : stream_counts) {
    for (const int connections : connection_counts) {
      QCONV_RETURN_IF_ERROR(
          PrintRows(servers, examples, streams, connections, engine_rate));
    }
  }
  return absl::OkStatus();
}

}  // namespace qconv::bench
