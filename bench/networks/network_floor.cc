#include "bench/networks/network_floor.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <span>

#include "bench/cpu_peak.h"
#include "bench/floor.h"
#include "bench/memory_run.h"
#include "bench/race.h"
#include "kernels/layers/any_layer.h"

namespace qconv::bench {
namespace {

// The bytes of one image that `run` computes for later operations or the
// caller.
int64_t WrittenBytes(const Model& model, const Plan& plan, OperationRun run) {
  std::set<int> needed(model.outputs.begin(), model.outputs.end());
  for (const Operation& later :
       std::span(model.operations).subspan(run.end())) {
    needed.insert(later.inputs.begin(), later.inputs.end());
  }
  int64_t bytes = 0;
  for (int i = run.first; i < run.end(); ++i) {
    const int value = model.operations[i].output;
    if (needed.contains(value)) bytes += plan.image_bytes[value];
  }
  return bytes;
}

}  // namespace

double NetworkFloor::Seconds(const Model& model, const Plan& plan,
                             OperationRun run, int64_t batch) {
  double image_seconds = 0;
  int64_t read_bytes = 0;
  // By value, the most of one image that an operation reads.
  std::map<int, int64_t> reads;
  for (int i = run.first; i < run.end(); ++i) {
    const Operation& operation = model.operations[i];
    for (const int value : operation.inputs) {
      int64_t bytes = plan.image_bytes[value];
      const ConvShape* const shape = ConvShapeOf(operation.layer);
      if (shape != nullptr && value == operation.inputs.front()) {
        const DataType type = model.values[value].data_type;
        const LeastWork work = LeastWorkOf(*shape, plan.geometries[i], type);
        if (const double peak = Peak(type); peak > 0) {
          image_seconds += work.operations / peak;
        }
        read_bytes += work.weight_bytes;
        bytes = work.input_bytes;
      }
      reads[value] = std::max(reads[value], bytes);
    }
  }
  for (int i = run.first; i < run.end(); ++i) {
    reads.erase(model.operations[i].output);
  }
  for (const auto& [value, bytes] : reads) read_bytes += batch * bytes;
  return std::max(
      image_seconds * static_cast<double>(batch),
      MemorySeconds(read_bytes, batch * WrittenBytes(model, plan, run)));
}

double NetworkFloor::Peak(DataType type) {
  if (device_.id != "cpu") {
    // Tensor cores take eight bits, or half a float16, in the time of a byte.
    if (type == DataType::kBit) return 8 * card_.int8_operations_per_second;
    return card_.int8_operations_per_second / ElementBytes(type);
  }
  // A CPU computes float16 in float32.
  if (IsFloat(type)) type = DataType::kFloat32;
  if (!core_peaks_.contains(type)) {
    core_peaks_[type] = MeasureCorePeak(device_.instruction_set, type);
  }
  return device_.parallelism * core_peaks_[type];
}

double NetworkFloor::MemorySeconds(int64_t read_bytes,
                                   int64_t written_bytes) const {
  if (device_.id != "cpu") {
    return static_cast<double>(read_bytes + written_bytes) /
           card_.bytes_per_second;
  }
  constexpr double kSeconds = 0.005;
  MemoryRun memory(read_bytes, written_bytes, device_.parallelism);
  return Race({{&memory}}, kSeconds)[0];
}

}  // namespace qconv::bench
