// Our side of compare.py, in a process of its own so that the build needs no
// CUDA. It greets with the device's name, and then takes these commands:
//
//   build LAYER...       compiles their kernels, on every core
//   load BATCH LAYER     runs and verifies it: the kernel
//   time REPEATS         the microseconds of one run of the loaded layer
//   tune                 the tuner's kernel, then each tile and its time
//   time_tuned REPEATS   as `time`, with the tuner's kernel
//
// A LAYER is 1 if binary, else 0, then the columns of layers.csv from height
// to groups.

#include <algorithm>
#include <cstdint>
#include <istream>
#include <memory>
#include <sstream>
#include <string>
#include <thread>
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
#include "bench/engine_run.h"
#include "bench/problem.h"
#include "bench/workers/commands.h"
#include "bench/workers/devices.h"
#include "engine/cpu/cpu_device.h"
#include "engine/opencl/opencl_device.h"
#include "engine/support/worker_pool.h"
#include "workloads/layers.h"

ABSL_FLAG(std::string, device, "opencl:0", "The OpenCL device.");
ABSL_FLAG(std::string, variant, "", "The only family of kernels to use.");
ABSL_FLAG(bool, tune, false, "Whether `build` compiles every tile.");

namespace qconv::bench {
namespace {

struct Workload {
  LayerShape shape;
  ProblemOptions options;
};

std::istream& operator>>(std::istream& words, Workload& workload) {
  bool binary = false;
  LayerShape& shape = workload.shape;
  words >> binary >> shape.height >> shape.width >> shape.in_channels >>
      shape.out_channels >> shape.kernel_h >> shape.kernel_w >> shape.stride >>
      shape.pad >> shape.dilation >> shape.groups;
  workload.options.input_type = binary ? DataType::kBit : DataType::kUint8;
  return words;
}

absl::StatusOr<std::unique_ptr<OpenClDevice>> OpenDevice() {
  OpenClOptions options;
  // Or a kernel could pass on the output that another left behind.
  options.poison_buffers = true;
  options.variant = absl::GetFlag(FLAGS_variant);
  return OpenOpenClDevice(absl::GetFlag(FLAGS_device), options);
}

OpenClModel& ModelOf(EngineRun& run) {
  return dynamic_cast<OpenClModel&>(run.prepared());
}

class Worker {
 public:
  // Returns the device's name.
  absl::StatusOr<std::string> Open() {
    QCONV_ASSIGN_OR_RETURN(cpu_, CreateCpuDevice({}));
    QCONV_ASSIGN_OR_RETURN(device_, OpenDevice());
    return device_->info().name;
  }

  absl::StatusOr<std::string> Answer(const std::string& line) {
    std::istringstream words(line);
    std::string command;
    words >> command;
    if (command == "build") return Build(words);
    if (command == "tune" && run_) return Tune();
    if (int count = 0; words >> count && count > 0) {
      if (command == "time" && run_) return Time(*run_, count);
      if (command == "time_tuned" && tuned_run_)
        return Time(*tuned_run_, count);
      if (Workload workload; command == "load" && words >> workload) {
        return Load(workload, count);
      }
    }
    return absl::InvalidArgumentError("unexpected command " + Quoted(line));
  }

 private:
  // The device keeps the programs. A layer that fails here fails again, and is
  // reported, when it is loaded.
  std::string Build(std::istream& words) {
    WorkerPool pool(static_cast<int>(std::thread::hardware_concurrency()));
    for (Workload workload; words >> workload;) {
      pool.Post([this, workload] {
        const Problem problem(workload.shape, 1, workload.options);
        const auto run = EngineRun::Create(problem, *device_);
        if (run.ok() && absl::GetFlag(FLAGS_tune)) {
          ModelOf(**run).Tune((*run)->plan(), (*run)->images()).IgnoreError();
        }
      });
    }
    return "";
  }

  absl::StatusOr<std::string> Load(const Workload& workload, int batch) {
    tuned_run_.reset();
    run_.reset();
    cpu_run_.reset();
    problem_ =
        std::make_unique<Problem>(workload.shape, batch, workload.options);
    QCONV_ASSIGN_OR_RETURN(cpu_run_, EngineRun::Create(*problem_, *cpu_));
    // The reference is too slow for more than one image.
    std::vector<uint8_t> first_image;
    QCONV_RETURN_IF_ERROR(cpu_run_->Verify(first_image));
    QCONV_ASSIGN_OR_RETURN(run_, EngineRun::Create(*problem_, *device_));
    return VerifiedKernel(*run_);
  }

  // The tuner's choice belongs to a model, so `run_` keeps the heuristic's.
  absl::StatusOr<std::string> Tune() {
    QCONV_ASSIGN_OR_RETURN(tuned_run_, EngineRun::Create(*problem_, *device_));
    EngineRun& run = *tuned_run_;
    QCONV_ASSIGN_OR_RETURN(const auto operations,
                           ModelOf(run).Tune(run.plan(), run.images()));
    run.Run();
    QCONV_ASSIGN_OR_RETURN(std::string fields, VerifiedKernel(run));
    for (const std::vector<TileTiming>& tiles : operations) {
      for (const auto& [kernel, seconds] : tiles) {
        absl::StrAppend(&fields, "\t", kernel, "\t",
                        seconds.ok() ? absl::StrFormat("%.1f", 1e6 * *seconds)
                                     : AsField(seconds.status()));
      }
    }
    return fields;
  }

  static absl::StatusOr<std::string> Time(EngineRun& run, int repeats) {
    QCONV_ASSIGN_OR_RETURN(
        const double seconds,
        ModelOf(run).TimeOnDevice(run.plan(), run.images(), repeats));
    return absl::StrCat(1e6 * seconds);
  }

  absl::StatusOr<std::string> VerifiedKernel(EngineRun& run) const {
    std::string kernel = absl::StrJoin(
        ModelOf(run).KernelNames(run.plan(), problem_->batch()), " + ");
    QCONV_RETURN_IF_ERROR(CheckNoFallback(*device_));
    if (std::ranges::equal(run.output(), cpu_run_->output())) return kernel;
    return absl::DataLossError(kernel + " gave a wrong result");
  }

  std::unique_ptr<Device> cpu_;
  std::unique_ptr<OpenClDevice> device_;
  std::unique_ptr<Problem> problem_;
  std::unique_ptr<EngineRun> cpu_run_;
  std::unique_ptr<EngineRun> run_;
  std::unique_ptr<EngineRun> tuned_run_;
};

}  // namespace
}  // namespace qconv::bench

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("Serves bench/gpu/compare.py, which starts it.");
  absl::ParseCommandLine(argc, argv);
  qconv::bench::Worker worker;
  return qconv::bench::AnswerCommands(
      worker.Open(),
      [&](const std::string& line) { return worker.Answer(line); });
}
