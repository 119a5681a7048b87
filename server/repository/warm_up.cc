#include "server/repository/warm_up.h"

#include <algorithm>
#include <future>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/model/model.h"
#include "engine/tensor/tensor.h"

namespace qconv::server {

absl::Status WarmUp(Engine& engine, const ModelHandle& model,
                    int64_t max_input_bytes, const Cancellation& cancellation) {
  const Model& graph = *model->model();
  // The inputs share their batch, so one that fixes it does so for all.
  int64_t batch = 1;
  for (const int input : graph.inputs) {
    const std::vector<int64_t>& shape = graph.values[input].shape;
    if (std::find(shape.begin() + 1, shape.end(), kAnySize) != shape.end()) {
      return absl::OkStatus();
    }
    batch = std::max(batch, shape.front());
  }

  std::vector<std::vector<uint8_t>> memory;
  RunRequest request = {.model = model, .cancellation = cancellation};
  int64_t spare_bytes = max_input_bytes;
  for (const int input : graph.inputs) {
    TensorInfo info = graph.values[input];
    info.shape.front() = batch;
    const int64_t size = ByteSize(info);
    if (size > spare_bytes) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "its inputs do not fit in --max_message_bytes, which is ",
          max_input_bytes));
    }
    spare_bytes -= size;
    request.inputs.push_back({std::move(info), memory.emplace_back(size)});
  }
  QCONV_ASSIGN_OR_RETURN(PlannedRun run, engine.Plan(std::move(request)));
  OutputBuffers buffers;
  for (const TensorInfo& output : run.outputs) {
    buffers.emplace_back(memory.emplace_back(ByteSize(output)));
  }

  std::promise<absl::Status> promise;
  std::future<absl::Status> ran = promise.get_future();
  engine.Submit(std::move(run), buffers,
                [promise = std::move(promise)](
                    const absl::StatusOr<RunStats>& stats) mutable {
                  promise.set_value(stats.status());
                });
  return ran.get();
}

}  // namespace qconv::server
