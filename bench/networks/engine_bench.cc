// Times a .qconv file in this process, through Device::Prepare and Execute.
//
// With --commands it is a side of networks.py. It greets with the device's id,
// its description, and 1 if the outputs are exact, and then takes these:
//
//   floor BATCH                    the floor's seconds
//   time BATCH SECONDS             the median seconds of a run
//   time_on_device BATCH SECONDS   the same, without copies
//   profile BATCH SECONDS          the lines of a table
//   save BATCH PATH                writes the inputs as a RunRequest to
//                                  PATH.request, and the verified outputs as a
//                                  RunResponse to PATH.response

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <istream>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "bench/counts.h"
#include "bench/engine_run.h"
#include "bench/networks/network.h"
#include "bench/networks/network_floor.h"
#include "bench/networks/profile.h"
#include "bench/workers/commands.h"
#include "bench/workers/devices.h"
#include "client/cli/files.h"
#include "engine/cpu/cpu_device.h"
#include "proto/convert/convert.h"
#include "qconv/v1/conv_service.pb.h"

ABSL_FLAG(std::string, device, "cpu", "cpu, opencl or opencl:N.");
ABSL_FLAG(int, threads, 1, "Of the cpu device. 0 takes every core.");
ABSL_FLAG(std::string, instruction_set, "", "The best by default.");
ABSL_FLAG(std::vector<std::string>, batch, {"1"}, "Batch sizes.");
ABSL_FLAG(double, seconds, 1, "The time for each figure.");
ABSL_FLAG(bool, profile, false, "Also gives each step's time and floor.");
ABSL_FLAG(std::string, verify, "cpu",
          "cpu compares every image with the cpu device at its defaults. "
          "reference also compares the first with the reference.");
ABSL_FLAG(int64_t, side, 224, "A height or width that the model leaves open.");
ABSL_FLAG(bool, tune, false, "Uses the fastest OpenCL tiles for each batch.");
ABSL_FLAG(std::string, opencl_cache_dir, "", "Keeps built kernels.");
ABSL_FLAG(double, tops, 1935, "A card's int8 peak. The default is an H200's.");
ABSL_FLAG(double, gbps, 4200, "Its memory's GB/s, likewise.");
ABSL_FLAG(bool, commands, false, "Serves bench/networks/networks.py.");

namespace qconv::bench {
namespace {

absl::Status CheckFlags() {
  for (const double value :
       {absl::GetFlag(FLAGS_seconds), absl::GetFlag(FLAGS_tops),
        absl::GetFlag(FLAGS_gbps),
        static_cast<double>(absl::GetFlag(FLAGS_side))}) {
    if (value > 0 && std::isfinite(value)) continue;
    return absl::InvalidArgumentError(
        "--seconds, --tops, --gbps and --side must be positive and finite");
  }
  const std::string verify = absl::GetFlag(FLAGS_verify);
  if (verify == "cpu" || verify == "reference") return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "--verify: got ", Quoted(verify), ", expected cpu or reference"));
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice() {
  const std::string id = absl::GetFlag(FLAGS_device);
  if (id == "cpu") {
    return CreateCpuDevice(
        {absl::GetFlag(FLAGS_threads), absl::GetFlag(FLAGS_instruction_set)});
  }
  OpenClOptions options;
  options.cache_dir = absl::GetFlag(FLAGS_opencl_cache_dir);
  return OpenOpenClDevice(id, options);
}

template <typename Tensors>
void AddTensors(const std::vector<TensorView>& views, Tensors& tensors) {
  for (const auto& [info, data] : views) {
    v1::Tensor* const tensor = tensors.Add();
    ToProto(info, tensor);
    tensor->mutable_data()->assign(data.begin(), data.end());
  }
}

absl::Status Save(const ModelRun& run, const std::string& path) {
  v1::RunRequest request;
  AddTensors(run.inputs(), *request.mutable_inputs());
  v1::RunResponse response;
  AddTensors(run.outputs(), *response.mutable_outputs());
  QCONV_RETURN_IF_ERROR(
      cli::WriteFile(path + ".request", {request.SerializeAsString()}));
  return cli::WriteFile(path + ".response", {response.SerializeAsString()});
}

std::string Cells(const Timing& timing, int batch) {
  return absl::StrFormat(" %.4f | %.4f to %.4f | %.0f |", 1e3 * timing.median,
                         1e3 * timing.least, 1e3 * timing.most,
                         batch / timing.median);
}

class EngineBench {
 public:
  // Returns the greeting.
  absl::StatusOr<std::string> Open(const std::string& path) {
    QCONV_RETURN_IF_ERROR(CheckFlags());
    QCONV_ASSIGN_OR_RETURN(device_, OpenDevice());
    floor_.emplace(device_->info(), CardPeaks{1e12 * absl::GetFlag(FLAGS_tops),
                                              1e9 * absl::GetFlag(FLAGS_gbps)});
    const NetworkOptions options = {
        .side = absl::GetFlag(FLAGS_side),
        .verify_by_reference = absl::GetFlag(FLAGS_verify) == "reference",
        .tune = absl::GetFlag(FLAGS_tune)};
    QCONV_ASSIGN_OR_RETURN(network_, Network::Open(path, *device_, options));
    return absl::StrCat(device_->info().id, "\t", Hardware(), "\t",
                        network_->is_exact() ? 1 : 0);
  }

  absl::StatusOr<std::string> Answer(const std::string& line) {
    std::istringstream words(line);
    std::string command;
    if (int batch = 0; words >> command >> batch && batch > 0) {
      QCONV_ASSIGN_OR_RETURN(const ModelRun* const run, network_->Load(batch));
      if (command == "floor") return absl::StrCat(Floor(*run));
      if (std::string path;
          command == "save" && std::getline(words >> std::ws, path)) {
        QCONV_RETURN_IF_ERROR(Save(*run, path));
        return "";
      }
      if (double seconds = 0; words >> seconds) {
        if (command == "profile") return Steps(batch, seconds, "\t");
        if (command == "time") return MedianOf(network_->Time(batch, seconds));
        if (command == "time_on_device") {
          return MedianOf(network_->TimeOnDevice(batch, seconds));
        }
      }
    }
    return absl::InvalidArgumentError("unexpected command " + Quoted(line));
  }

  absl::Status Print(const std::string& path) {
    QCONV_ASSIGN_OR_RETURN(const std::vector<int> batches,
                           ParseCounts("batch", absl::GetFlag(FLAGS_batch)));
    QCONV_RETURN_IF_ERROR(Open(path).status());
    const bool opencl = network_->is_opencl();
    absl::PrintF(
        "## %s on %s\n\n| Batch | Floor ms | ms | Range | Images/s |%s\n"
        "|--:|--:|--:|--:|--:|%s\n",
        path, Hardware(), opencl ? " On the device | Range | Images/s |" : "",
        opencl ? "--:|--:|--:|" : "");
    for (const int batch : batches) QCONV_RETURN_IF_ERROR(PrintRow(batch));
    if (!absl::GetFlag(FLAGS_profile)) return absl::OkStatus();
    for (const int batch : batches) {
      QCONV_ASSIGN_OR_RETURN(const std::string table,
                             Steps(batch, absl::GetFlag(FLAGS_seconds), "\n"));
      absl::PrintF("\n### Batch %d\n\n%s\n", batch, table);
    }
    return absl::OkStatus();
  }

 private:
  static absl::StatusOr<std::string> MedianOf(
      const absl::StatusOr<Timing>& timing) {
    if (!timing.ok()) return timing.status();
    return absl::StrCat(timing->median);
  }

  std::string Hardware() const {
    const DeviceInfo& info = device_->info();
    return absl::StrCat(info.name, " (", info.instruction_set, "), ",
                        info.id == "cpu" ? "threads " : "compute units ",
                        info.parallelism);
  }

  double Floor(const ModelRun& run) {
    const Model& model = network_->model();
    return floor_->Seconds(model, run.plan(),
                           {0, static_cast<int>(model.operations.size())},
                           std::ssize(run.images()));
  }

  absl::StatusOr<std::string> Steps(int batch, double seconds,
                                    const std::string& separator) {
    QCONV_ASSIGN_OR_RETURN(ModelRun* const run, network_->Load(batch));
    QCONV_ASSIGN_OR_RETURN(const std::vector<std::string> lines,
                           Profile(network_->model(), *run, *floor_, seconds));
    QCONV_RETURN_IF_ERROR(CheckNoFallback(*device_));
    return absl::StrJoin(lines, separator);
  }

  absl::Status PrintRow(int batch) {
    const double seconds = absl::GetFlag(FLAGS_seconds);
    QCONV_ASSIGN_OR_RETURN(const ModelRun* const run, network_->Load(batch));
    QCONV_ASSIGN_OR_RETURN(Timing timing, network_->Time(batch, seconds));
    std::string cells = Cells(timing, batch);
    if (network_->is_opencl()) {
      QCONV_ASSIGN_OR_RETURN(timing, network_->TimeOnDevice(batch, seconds));
      cells += Cells(timing, batch);
    }
    absl::PrintF("| %d | %.4f |%s\n", batch, 1e3 * Floor(*run), cells);
    std::fflush(stdout);
    return absl::OkStatus();
  }

  std::unique_ptr<Device> device_;
  std::unique_ptr<Network> network_;
  std::optional<NetworkFloor> floor_;
};

}  // namespace
}  // namespace qconv::bench

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage(
      "Times a model: engine_bench FILE.qconv [FLAGS]");
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  if (arguments.size() != 2) {
    absl::FPrintF(stderr, "expected one .qconv file; see --helpfull\n");
    return 2;
  }
  qconv::bench::EngineBench bench;
  if (absl::GetFlag(FLAGS_commands)) {
    return qconv::bench::AnswerCommands(
        bench.Open(arguments[1]),
        [&](const std::string& line) { return bench.Answer(line); });
  }
  const absl::Status status = bench.Print(arguments[1]);
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}
