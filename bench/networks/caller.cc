// The C++ callers' side of networks.py. It repeats a RunRequest, and takes
// these commands, which both return the seconds of one call:
//
//   latency SECONDS      the median call of one caller
//   throughput SECONDS   the time that all the callers took, over their calls

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/read_file.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "bench/race.h"
#include "bench/workers/commands.h"
#include "engine/tensor/compare.h"
#include "proto/convert/convert.h"
#include "qconv/client.h"

ABSL_FLAG(std::string, target, "", "The server.");
ABSL_FLAG(std::string, model_id, "", "A model that it holds.");
ABSL_FLAG(std::string, device, "", "The id of the device that must answer.");
ABSL_FLAG(std::string, sample, "", "A path that engine_bench has saved to.");
ABSL_FLAG(bool, exact, true, "Whether float outputs must be equal too.");
ABSL_FLAG(bool, shared_memory, false, "Lets the client use shared memory.");
ABSL_FLAG(int, callers, 1, "Threads, each with one call in flight.");

namespace qconv::bench {
namespace {

using Clock = std::chrono::steady_clock;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

absl::Status ReadMessage(const std::string& path,
                         google::protobuf::Message& message) {
  QCONV_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  if (message.ParseFromString(bytes)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(path, ": expected a ", message.GetTypeName()));
}

class Caller {
 public:
  Caller(const Client& client, v1::RunRequest request,
         const v1::RunResponse& expected)
      : client_(client), request_(std::move(request)), expected_(expected) {}

  // Calls at least once, and until `seconds` have passed since `start`. Returns
  // each call's seconds.
  absl::StatusOr<std::vector<double>> Call(Clock::time_point start,
                                           double seconds) {
    std::vector<double> times;
    while (times.empty() || SecondsSince(start) < seconds) {
      const auto sent = Clock::now();
      QCONV_ASSIGN_OR_RETURN(reply_, client_.Run(request_));
      times.push_back(SecondsSince(sent));
      if (reply_.stats().device() != request_.device()) {
        return absl::InternalError(absl::StrCat("a reply came from ",
                                                reply_.stats().device(),
                                                ", not ", request_.device()));
      }
    }
    return times;
  }

  // Checks the last reply.
  absl::Status Verify() {
    if (reply_.outputs_size() != expected_.outputs_size()) {
      return absl::DataLossError("the C++ client got other outputs");
    }
    for (int i = 0; i < expected_.outputs_size(); ++i) {
      const auto [info, data] = FromProto(expected_.outputs(i));
      const absl::Status status = CompareElements(
          info.data_type, data, FromProto(reply_.outputs(i)).data,
          absl::GetFlag(FLAGS_exact) ? 0 : ToleranceOf(info.data_type));
      if (status.ok()) continue;
      return absl::DataLossError(
          absl::StrCat("the C++ client's output ", Quoted(info.name),
                       " differs from the engine's: ", status.message()));
    }
    return absl::OkStatus();
  }

 private:
  const Client& client_;
  v1::RunRequest request_;
  const v1::RunResponse& expected_;
  v1::RunResponse reply_;
};

class Callers {
 public:
  absl::StatusOr<std::string> Open() {
    const std::string sample = absl::GetFlag(FLAGS_sample);
    v1::RunRequest request;
    QCONV_RETURN_IF_ERROR(ReadMessage(sample + ".request", request));
    QCONV_RETURN_IF_ERROR(ReadMessage(sample + ".response", expected_));
    request.set_model_id(absl::GetFlag(FLAGS_model_id));
    request.set_device(absl::GetFlag(FLAGS_device));
    for (int i = 0; i < std::max(absl::GetFlag(FLAGS_callers), 1); ++i) {
      callers_.emplace_back(client_, request, expected_);
    }
    return "";
  }

  absl::StatusOr<std::string> Answer(const std::string& line) {
    std::istringstream words(line);
    std::string command;
    if (double seconds = 0; words >> command >> seconds) {
      if (command == "latency") return Latency(seconds);
      if (command == "throughput") return Throughput(seconds);
    }
    return absl::InvalidArgumentError("unexpected command " + Quoted(line));
  }

 private:
  absl::StatusOr<std::string> Latency(double seconds) {
    Caller& caller = callers_.front();
    // The server's threads have gone to sleep since the last turn.
    QCONV_RETURN_IF_ERROR(caller.Call(Clock::now(), 0).status());
    QCONV_ASSIGN_OR_RETURN(std::vector<double> times,
                           caller.Call(Clock::now(), seconds));
    QCONV_RETURN_IF_ERROR(caller.Verify());
    return absl::StrCat(Median(std::move(times)));
  }

  absl::StatusOr<std::string> Throughput(double seconds) {
    std::vector<absl::StatusOr<std::vector<double>>> times(callers_.size());
    const auto start = Clock::now();
    {
      std::vector<std::jthread> threads;
      threads.reserve(callers_.size());
      for (size_t i = 0; i < callers_.size(); ++i) {
        threads.emplace_back(
            [&, i] { times[i] = callers_[i].Call(start, seconds); });
      }
    }
    const double elapsed = SecondsSince(start);
    size_t calls = 0;
    for (size_t i = 0; i < callers_.size(); ++i) {
      QCONV_RETURN_IF_ERROR(times[i].status());
      QCONV_RETURN_IF_ERROR(callers_[i].Verify());
      calls += times[i]->size();
    }
    return absl::StrCat(elapsed / static_cast<double>(calls));
  }

  const Client client_{absl::GetFlag(FLAGS_target),
                       {.shared_memory = absl::GetFlag(FLAGS_shared_memory)}};
  v1::RunResponse expected_;
  std::vector<Caller> callers_;
};

}  // namespace
}  // namespace qconv::bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  qconv::bench::Callers callers;
  return qconv::bench::AnswerCommands(
      callers.Open(),
      [&](const std::string& line) { return callers.Answer(line); });
}
