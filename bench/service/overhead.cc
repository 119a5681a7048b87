// What the server adds to a kernel: time, beside a bare gRPC echo, and memory.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <fstream>
#include <functional>
#include <iostream>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "bench/counts.h"
#include "bench/race.h"
#include "bench/service/modes.h"
#include "grpcpp/grpcpp.h"
#include "qconv/client.h"
#include "qconv/shared_buffer.h"
#include "qconv/v1/conv_service.grpc.pb.h"

ABSL_FLAG(std::vector<std::string>, pixels,
          std::vector<std::string>({"1", "64", "1024", "4096", "16384", "65536",
                                    "262144"}),
          "The sizes of tensor to time, in pixels of 64 bytes.");
ABSL_FLAG(bool, peak_memory, true, "Also measures the server's peak memory.");
ABSL_FLAG(double, row_seconds, 2, "The time for each size of tensor.");

namespace qconv::bench {
namespace {

constexpr int64_t kChannels = 64;
constexpr int64_t kKiB = 1 << 10;
constexpr int64_t kMiB = 1 << 20;

class EchoService final : public v1::ConvService::CallbackService {
  grpc::ServerUnaryReactor* Run(grpc::CallbackServerContext* context,
                                const v1::RunRequest* request,
                                v1::RunResponse* response) override {
    // The request is this call's own, so its bytes need no copy.
    response->mutable_outputs()->Swap(
        const_cast<v1::RunRequest*>(request)->mutable_inputs());
    grpc::ServerUnaryReactor* const reactor = context->DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }
};

std::unique_ptr<v1::ConvService::Stub> ConnectToEcho(
    const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return v1::ConvService::NewStub(grpc::CreateCustomChannel(
      address, grpc::InsecureChannelCredentials(), arguments));
}

// A run of a 1x1 convolution that returns the first `outputs` of its 64
// channels. The kernel does all the arithmetic of any other weights.
absl::StatusOr<v1::RunRequest> MakeRun(const Client& client, int64_t size_bytes,
                                       int64_t outputs = kChannels) {
  v1::CreateModelRequest creation;
  v1::Model& model = *creation.mutable_model();
  v1::TensorInfo& input = *model.add_inputs();
  input.set_name("x");
  input.set_data_type(v1::DATA_TYPE_UINT8);
  input.set_layout(v1::LAYOUT_NHWC);
  for (const int64_t size : {-1L, -1L, -1L, kChannels}) input.add_shape(size);
  std::vector<int8_t> weights(outputs * kChannels);
  for (int64_t i = 0; i < outputs; ++i) weights[i * kChannels + i] = 4;
  v1::Node& node = *model.add_nodes();
  node.add_inputs("x");
  node.set_output("y");
  *node.mutable_conv()->mutable_weights() = MakeTensor(
      weights, {outputs, 1, 1, kChannels}, v1::LAYOUT_OHWI, PerTensor(0.25F));
  *node.mutable_conv()->mutable_output()->mutable_quantization() = PerTensor(1);
  model.add_outputs("y");
  QCONV_ASSIGN_OR_RETURN(const v1::ModelInfo info,
                         client.CreateModel(creation));

  v1::RunRequest run;
  run.set_model_id(info.id());
  const int64_t pixels = size_bytes / kChannels;
  const int64_t width = std::gcd(pixels, 256);
  *run.add_inputs() =
      MakeTensor(std::vector<uint8_t>(), {1, pixels / width, width, kChannels},
                 v1::LAYOUT_NHWC);
  run.mutable_inputs(0)->set_data(RandomBytes(size_bytes, 0));
  return run;
}

// One way to make a call, and the seconds that its calls have taken.
struct Side {
  absl::StatusOr<v1::RunResponse> Time() {
    const auto start = std::chrono::steady_clock::now();
    QCONV_ASSIGN_OR_RETURN(v1::RunResponse reply, call());
    const std::chrono::duration<double> took =
        std::chrono::steady_clock::now() - start;
    wall.push_back(took.count());
    kernel.push_back(Seconds(reply.stats().compute_time()));
    outside.push_back(wall.back() - kernel.back());
    return reply;
  }

  // Starts with an untimed call, and returns the last reply.
  absl::StatusOr<v1::RunResponse> TakeTurn(double seconds) {
    QCONV_RETURN_IF_ERROR(call().status());
    while (true) {
      QCONV_ASSIGN_OR_RETURN(v1::RunResponse reply, Time());
      seconds -= wall.back();
      if (seconds <= 0) return reply;
    }
  }

  std::function<absl::StatusOr<v1::RunResponse>()> call;
  std::vector<double> wall = {};
  std::vector<double> kernel = {};
  std::vector<double> outside = {};
};

Side EchoOf(v1::ConvService::Stub& echo, const std::string& bytes) {
  v1::RunRequest request;
  request.add_inputs()->set_data(bytes);
  return {[&echo, request]() -> absl::StatusOr<v1::RunResponse> {
    grpc::ClientContext context;
    v1::RunResponse reply;
    const grpc::Status status = echo.Run(&context, request, &reply);
    if (!status.ok()) return absl::UnknownError(status.error_message());
    return reply;
  }};
}

std::string SizeText(int64_t bytes) {
  if (bytes >= kMiB) return absl::StrCat(bytes / kMiB, " MiB");
  return bytes >= kKiB ? absl::StrCat(bytes / kKiB, " KiB")
                       : absl::StrCat(bytes, " B");
}

absl::Status PrintTimes(const Client& client, v1::ConvService::Stub& stub,
                        int64_t size) {
  constexpr int kRounds = 10;
  QCONV_ASSIGN_OR_RETURN(const v1::RunRequest request, MakeRun(client, size));
  const std::string& bytes = request.inputs(0).data();
  QCONV_ASSIGN_OR_RETURN(const SharedBuffer buffer,
                         SharedBuffer::Create(2 * size));
  char* const memory = reinterpret_cast<char*>(buffer.values().data());
  bytes.copy(memory, size);
  v1::RunRequest in_place = request;
  in_place.mutable_inputs(0)->clear_data();
  *in_place.add_input_memory() = buffer.Range(0, size);
  *in_place.add_output_memory() = buffer.Range(size, size);

  Side echo = EchoOf(stub, bytes);
  Side small_echo = EchoOf(stub, bytes.substr(0, 64));
  Side cold_echo = small_echo;
  Side run = {[&] { return client.Run(request); }};
  Side shared = {[&] { return client.Run(in_place); }};
  const double turn = absl::GetFlag(FLAGS_row_seconds) / kRounds / 4;
  for (int round = 0; round < kRounds; ++round) {
    std::fill_n(memory + size, size, 0);
    QCONV_ASSIGN_OR_RETURN(const v1::RunResponse echoed, echo.TakeTurn(turn));
    QCONV_ASSIGN_OR_RETURN(const v1::RunResponse reply, run.TakeTurn(turn));
    QCONV_RETURN_IF_ERROR(small_echo.TakeTurn(turn).status());
    QCONV_RETURN_IF_ERROR(shared.TakeTurn(turn).status());
    for (int i = 0; i < 2; ++i) {
      QCONV_RETURN_IF_ERROR(shared.call().status());
      QCONV_RETURN_IF_ERROR(cold_echo.Time().status());
    }
    if (echoed.outputs(0).data() != bytes || reply.outputs(0).data() != bytes ||
        std::string_view(memory + size, size) != bytes) {
      return absl::DataLossError("an output is wrong at " + SizeText(size));
    }
  }
  const double kernel = Median(run.kernel);
  const double sum = kernel + Median(echo.wall);
  std::cout << absl::StreamFormat(
                   "| %s | %.0f | %.0f | %.0f | %.2f | %+.0f | %.0f | %.0f "
                   "| %.0f | %.2f | %.0f |\n",
                   SizeText(size), 1e6 * kernel, 1e6 * Median(echo.wall),
                   1e6 * Median(run.wall), Median(run.wall) / sum,
                   1e6 * (Median(run.wall) - sum), 1e6 * Median(shared.kernel),
                   1e6 * Median(shared.outside), 1e6 * Median(small_echo.wall),
                   Median(shared.outside) / Median(small_echo.wall),
                   1e6 * Median(cold_echo.wall))
            << std::flush;
  return absl::OkStatus();
}

// A line of /proc/PID/status.
double MemoryBytes(const ServerProcess& server, std::string_view label) {
  std::ifstream status(absl::StrCat("/proc/", server.pid(), "/status"));
  for (std::string word; status >> word && word != label;) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * kKiB;
}

absl::Status PrintPeakMemory(Launcher& launcher, int64_t outputs) {
  constexpr int64_t kInputBytes = 64 * kMiB;
  const auto server = launcher.Server({"--noopencl"});
  const Client client(server->address(), {.shared_memory = false});
  QCONV_ASSIGN_OR_RETURN(const v1::RunRequest request,
                         MakeRun(client, kInputBytes, outputs));
  const double before = MemoryBytes(*server, "VmRSS:");
  const int64_t output_bytes = kInputBytes / kChannels * outputs;
  std::cout << "| " << SizeText(kInputBytes) << " | " << SizeText(output_bytes);
  for (const int calls : {1, 4}) {
    for (int i = 0; i < calls; ++i) {
      QCONV_RETURN_IF_ERROR(client.Run(request).status());
    }
    const double rise = MemoryBytes(*server, "VmHWM:") - before;
    std::cout << absl::StreamFormat(
        " | %.0f | %.2f", rise / kMiB,
        rise / static_cast<double>(kInputBytes + output_bytes));
  }
  std::cout << " |\n";
  return absl::OkStatus();
}

absl::Status PrintTimeTable(Launcher& launcher) {
  QCONV_ASSIGN_OR_RETURN(const std::vector<int> pixels,
                         ParseCounts("pixels", absl::GetFlag(FLAGS_pixels)));
  const auto server = launcher.Server({"--noopencl"});
  const auto echo = launcher.Echo();
  const Client client(server->address(), {.shared_memory = false});
  const auto stub = ConnectToEcho(echo->address());
  QCONV_ASSIGN_OR_RETURN(const v1::ServerInfo info, client.GetServerInfo({}));
  std::cout << "\n## A lone Run on " << info.devices(0).name()
            << ", medians in us\n\n"
               "| Each way | Kernel | Echo | Run | Run / sum | Run - sum "
               "| Shared memory: kernel | Outside it | 64 B echo | Ratio "
               "| 64 B echo after the kernel |\n"
               "|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n";
  for (const int count : pixels) {
    QCONV_RETURN_IF_ERROR(PrintTimes(client, *stub, count * kChannels));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status PrintOverhead(Launcher& launcher) {
  QCONV_RETURN_IF_ERROR(PrintTimeTable(launcher));
  if (!absl::GetFlag(FLAGS_peak_memory)) return absl::OkStatus();
  std::cout << "\n## The rise of a new server's peak memory\n\n"
               "| Input | Output | One run, MiB | Over input plus output "
               "| Five runs, MiB | Over input plus output |\n"
               "|--:|--:|--:|--:|--:|--:|\n";
  QCONV_RETURN_IF_ERROR(PrintPeakMemory(launcher, kChannels));
  return PrintPeakMemory(launcher, 1);
}

absl::Status ServeEcho(const std::string& address) {
  EchoService service;
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
  builder.SetMaxReceiveMessageSize(-1);
  builder.RegisterService(&service);
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) {
    return absl::UnavailableError("cannot listen on " + address);
  }
  std::cout << "listening on "
            << (address.starts_with("unix:") ? address
                                             : absl::StrCat("127.0.0.1:", port))
            << '\n'
            << std::flush;
  server->Wait();
  return absl::OkStatus();
}

}  // namespace qconv::bench
