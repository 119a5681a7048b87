#include "bench/networks/profile.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <iterator>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "bench/race.h"
#include "kernels/layers/any_layer.h"

namespace qconv::bench {
namespace {

struct Cost {
  std::string kernel;
  double seconds = 0;
  double floor_seconds = 0;
  int steps = 0;
};

std::string Line(const Cost& cost, std::string_view shapes,
                 std::string_view nodes) {
  return absl::StrFormat("| %.1f | %.1f | %.0f%% | %s | %s | %s |",
                         1e6 * cost.seconds, 1e6 * cost.floor_seconds,
                         100 * cost.floor_seconds / cost.seconds, cost.kernel,
                         shapes, nodes);
}

std::string Sizes(const ImageShape& image) {
  return absl::StrCat(image.height, "x", image.width, "x", image.channels);
}

// Such as "56x56x64 -> 28x28x128, 3x3", with each convolution's window.
std::string Shapes(const Model& model, const Plan& plan, OperationRun run) {
  std::string text =
      absl::StrCat(Sizes(plan.geometries[run.first].input), " -> ",
                   Sizes(plan.geometries[run.last()].output));
  for (int i = run.first; i < run.end(); ++i) {
    const ConvShape* const shape = ConvShapeOf(model.operations[i].layer);
    if (shape == nullptr) continue;
    absl::StrAppend(&text, ", ", shape->y.taps, "x", shape->x.taps);
    if (shape->groups > 1) absl::StrAppend(&text, " g", shape->groups);
  }
  return text;
}

std::string Nodes(const Model& model, OperationRun run) {
  std::vector<std::string> names;
  for (int i = run.first; i < run.end(); ++i) {
    for (const int node : model.operations[i].nodes) {
      names.push_back(model.NodeName(node));
    }
  }
  return absl::StrJoin(names, ", ");
}

}  // namespace

absl::StatusOr<std::vector<std::string>> Profile(const Model& model,
                                                 ModelRun& run,
                                                 NetworkFloor& floor,
                                                 double seconds) {
  constexpr int kLeastRuns = 3;
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  std::vector<KernelTime> steps;
  // By a step's first operation.
  std::map<int, std::vector<double>> times;
  for (int i = 0; i < kLeastRuns || Clock::now() < end; ++i) {
    QCONV_ASSIGN_OR_RETURN(steps, run.TimeSteps());
    for (const KernelTime& step : steps) {
      times[step.operations.first].push_back(
          std::chrono::duration<double>(step.time).count());
    }
  }
  std::vector<std::string> lines = {
      "| us | Floor | Of floor | Kernel | Shapes | Nodes |",
      "|--:|--:|--:|---|---|---|"};
  std::vector<Cost> totals = {{.kernel = "all"}};
  for (const auto& [operations, kernel, time] : steps) {
    const Cost cost = {
        .kernel = kernel,
        .seconds = Median(times[operations.first]),
        .floor_seconds = floor.Seconds(model, run.plan(), operations,
                                       std::ssize(run.images()))};
    lines.push_back(Line(cost, Shapes(model, run.plan(), operations),
                         Nodes(model, operations)));
    auto total = std::ranges::find(totals, kernel, &Cost::kernel);
    if (total == totals.end()) total = totals.insert(total, {.kernel = kernel});
    for (Cost* sum : {&totals.front(), &*total}) {
      sum->seconds += cost.seconds;
      sum->floor_seconds += cost.floor_seconds;
      ++sum->steps;
    }
  }
  std::ranges::stable_sort(totals, std::greater(), &Cost::seconds);
  for (const Cost& total : totals) {
    lines.push_back(Line(total, "total", absl::StrCat("steps: ", total.steps)));
  }
  return lines;
}

}  // namespace qconv::bench
