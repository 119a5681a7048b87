#include "bench/scaling.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "bench/engine_run.h"
#include "engine/cpu/cpu_model.h"
#include "engine/cpu/threads/lanes.h"
#include "kernels/cpu/isa/instruction_sets.h"

namespace qconv::bench {
namespace {

// The CPU device, with its scratch memory in view.
struct OpenDevice : Device {
  const DeviceInfo& info() const override { return description; }

  absl::StatusOr<std::unique_ptr<PreparedModel>> Prepare(
      std::shared_ptr<const Model> model, const Limits& limits) override {
    const auto best = std::ranges::find_if(cpu::InstructionSets(),
                                           &cpu::InstructionSet::supported);
    return cpu::PrepareCpuModel(std::move(model), best->kernels, limits, lanes);
  }

  DeviceInfo description;
  cpu::Lanes lanes{1};
};

}  // namespace

absl::Status PrintScalingTable(double seconds) {
  absl::PrintF(
      "\n## Scaling, threads 1, INT8 input (which is staged)\n\n"
      "| Layer | Pixels | us | ns a pixel | Scratch bytes |\n"
      "|---|--:|--:|--:|--:|\n");
  for (const int side : {128, 405, 1280}) {
    const LayerShape shape = {.height = side,
                              .width = side,
                              .in_channels = 64,
                              .out_channels = 64,
                              .kernel_h = 3,
                              .kernel_w = 3,
                              .pad = 1};
    const Problem problem(shape, 1, {.input_type = DataType::kInt8});
    OpenDevice device;
    QCONV_ASSIGN_OR_RETURN(const auto run, EngineRun::Create(problem, device));
    const double time = Race({{run.get()}}, seconds)[0];
    absl::PrintF("| %s | %d | %.0f | %.1f | %d |\n", shape.Name(), side * side,
                 time * 1e6, time * 1e9 / (side * side),
                 device.lanes.first().ScratchBytes());
  }
  return absl::OkStatus();
}

}  // namespace qconv::bench
