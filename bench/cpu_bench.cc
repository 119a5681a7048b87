// Times the CPU device beside oneDNN. docs/benchmarks.md has the method.

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "bench/counts.h"
#include "bench/cpu_peak.h"
#include "bench/engine_run.h"
#include "bench/floor.h"
#include "bench/memory_run.h"
#include "bench/onednn_run.h"
#include "bench/options.h"
#include "bench/scaling.h"
#include "bench/table.h"
#include "engine/cpu/cpu_device.h"
#include "engine/tensor/errors.h"

ABSL_FLAG(std::vector<std::string>, threads,
          std::vector<std::string>({"1", "2"}), "Thread counts.");
ABSL_FLAG(std::vector<std::string>, batch,
          std::vector<std::string>({"1", "16"}), "Batch sizes.");
ABSL_FLAG(bool, float32, false,
          "Times float layers in place of quantized ones.");
ABSL_FLAG(bool, scaling, false, "Also times one layer at three image sizes.");
ABSL_FLAG(std::string, instruction_set, "",
          "Ours; the best by default. ONEDNN_MAX_CPU_ISA caps oneDNN.");
ABSL_FLAG(bool, beside_default, false,
          "The peer is our own default layer, which shows what --gemmlowp, "
          "--uint8_weights or --int8_activations costs.");
ABSL_FLAG(std::string, ratios, "",
          "Writes the ratios to this file, for draw_chart.py. ./run bench "
          "--chart=FILE runs the two.");

namespace qconv::bench {
namespace {

std::string PeerName() {
  return absl::GetFlag(FLAGS_beside_default)
             ? "our default"
             : absl::StrCat("oneDNN ", OneDnnVersion());
}

class CpuBench {
 public:
  explicit CpuBench(const Options& options) : options_(options) {}

  // Prints a table and adds to `rows`. `type` is that of our input.
  absl::Status RunTable(Device& device, int batch, DataType type,
                        std::vector<Row>& rows) {
    const std::vector<LayerShape> layers =
        options_.Layers(type == DataType::kBit);
    if (layers.empty()) return absl::OkStatus();
    const DeviceInfo& info = device.info();
    const double peak =
        info.parallelism * MeasureCorePeak(info.instruction_set, type);
    PrintHeading(
        absl::StrFormat("%s on %s (%s), threads %d, batch %d, peak %.0f GOP/s",
                        Text(type), info.name, info.instruction_set,
                        info.parallelism, batch, peak / 1e9),
        absl::StrCat(PeerName(), " ", Text(PeerType(type))));
    for (const LayerShape& shape : layers) {
      QCONV_ASSIGN_OR_RETURN(rows.emplace_back(),
                             RunRow(device, shape, batch, type, peak));
      PrintRow(rows.back());
    }
    PrintTotals(std::span(rows).last(layers.size()));
    return absl::OkStatus();
  }

 private:
  // oneDNN has neither binary layers nor unsigned weights.
  static DataType PeerType(DataType type) {
    const bool is_default = Is8Bit(type) && absl::GetFlag(FLAGS_beside_default);
    return type == DataType::kBit || is_default ? DataType::kUint8 : type;
  }

  absl::StatusOr<Row> RunRow(Device& device, const LayerShape& shape, int batch,
                             DataType type, double peak) {
    const int threads = device.info().parallelism;
    ProblemOptions kind = options_.problem;
    kind.input_type = type;
    const Problem problem(shape, batch, kind);
    QCONV_ASSIGN_OR_RETURN(const auto ours, EngineRun::Create(problem, device));
    const Problem peer_problem(shape, batch, {.input_type = PeerType(type)});
    std::unique_ptr<LayerRun> peer;
    if (absl::GetFlag(FLAGS_beside_default)) {
      QCONV_ASSIGN_OR_RETURN(peer, EngineRun::Create(peer_problem, device));
    } else {
      peer = CreateOneDnnRun(peer_problem, threads);
    }
    const std::vector<double> seconds =
        Race({{ours.get(), peer.get()}}, options_.seconds);
    const LeastWork least = LeastWorkOf(shape, type);
    MemoryRun memory(batch * least.input_bytes + least.weight_bytes,
                     batch * least.output_bytes, threads);
    const double memory_seconds = Race({{&memory}}, options_.seconds / 5)[0];

    QCONV_RETURN_IF_ERROR(
        ours->Verify(expected_[{type, shape.Name(), shape.pad}]));
    // oneDNN adds the bias and the zero point in floats, so it may be a step
    // off.
    const bool differs = type == PeerType(type) &&
                         kind.weight_type == DataType::kInt8 &&
                         !OutputsAgree(ours->output(), peer->output(), type, 1);
    return Row{.shape = shape,
               .operations = shape.operations() * batch,
               .seconds = seconds[0],
               .peer_seconds = seconds[1],
               .peak = peak,
               .floor_seconds =
                   std::max(memory_seconds, least.operations * batch / peak),
               .kernel = absl::StrCat(ours->kernel(),
                                      differs ? " (PEER DIFFERS)" : "")};
  }

  const Options& options_;
  std::map<std::tuple<DataType, std::string, int>, std::vector<uint8_t>>
      expected_;
};

// A title, then a line for each ratio.
absl::Status WriteRatios(const std::string& path, std::string_view processor,
                         std::span<const Setting> settings) {
  std::ofstream file(path);
  file << "Speed over " << PeerName() << " on " << processor << '\n';
  for (const Setting& setting : settings) {
    for (const Row& row : setting.rows) {
      file << absl::StrFormat("%s\t%s %s\t%g\n", setting.name,
                              row.shape.network, row.shape.Name(), row.ratio());
    }
  }
  file.close();
  return file ? absl::OkStatus()
              : absl::ErrnoToStatus(errno, absl::StrCat("--ratios: ", path));
}

absl::Status Main() {
  QCONV_ASSIGN_OR_RETURN(const Options options, OptionsFromFlags());
  QCONV_ASSIGN_OR_RETURN(const std::vector<int> thread_counts,
                         ParseCounts("threads", absl::GetFlag(FLAGS_threads)));
  QCONV_ASSIGN_OR_RETURN(const std::vector<int> batches,
                         ParseCounts("batch", absl::GetFlag(FLAGS_batch)));
  std::vector<DataType> types = {options.problem.input_type, DataType::kBit};
  if (absl::GetFlag(FLAGS_float32)) types = {DataType::kFloat32};
  CpuBench bench(options);
  std::vector<Setting> settings;
  std::string processor;
  for (const int threads : thread_counts) {
    QCONV_ASSIGN_OR_RETURN(
        const std::unique_ptr<Device> device,
        CreateCpuDevice({threads, absl::GetFlag(FLAGS_instruction_set)}));
    processor = device->info().name;
    for (const int batch : batches) {
      settings.push_back(
          {.name = absl::StrFormat("%d thread%s, batch %d", threads,
                                   threads == 1 ? "" : "s", batch)});
      for (const DataType type : types) {
        QCONV_RETURN_IF_ERROR(
            bench.RunTable(*device, batch, type, settings.back().rows));
      }
    }
  }
  if (settings.size() > 1) PrintSummary(settings);
  if (const std::string path = absl::GetFlag(FLAGS_ratios); !path.empty()) {
    QCONV_RETURN_IF_ERROR(WriteRatios(path, processor, settings));
  }
  return absl::GetFlag(FLAGS_scaling) ? PrintScalingTable(options.seconds)
                                      : absl::OkStatus();
}

}  // namespace
}  // namespace qconv::bench

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("Times the CPU kernels beside oneDNN.");
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = qconv::bench::Main();
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}
