#include "engine/opencl/execution/trial.h"

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "base/status_macros.h"

namespace qconv::opencl {

absl::StatusOr<Trial> Trial::Upload(Runtime& runtime,
                                    const RandomInputs& inputs) {
  const std::span<const int32_t> indices = inputs.indices();
  std::vector<int64_t> sizes;
  for (const auto& input : inputs.tensors()) sizes.push_back(std::ssize(input));
  sizes.insert(sizes.end(), inputs.output_bytes().begin(),
               inputs.output_bytes().end());
  sizes.push_back(static_cast<int64_t>(indices.size_bytes()));

  Trial trial = {.output_bytes = inputs.output_bytes()};
  QCONV_ASSIGN_OR_RETURN(trial.loan, runtime.memory.Borrow(sizes));
  for (const Buffer& buffer : *trial.loan)
    trial.tensors.push_back(buffer.memory.get());
  trial.indices = trial.tensors.back();
  trial.tensors.pop_back();

  const QueuePool::Loan queue = runtime.queues.Utility();
  for (size_t i = 0; i < inputs.tensors().size(); ++i) {
    QCONV_RETURN_IF_ERROR(queue->Write(trial.tensors[i], inputs.tensors()[i]));
  }
  QCONV_RETURN_IF_ERROR(queue->Write(trial.indices, indices));
  QCONV_RETURN_IF_ERROR(queue->Finish());
  return trial;
}

absl::StatusOr<std::vector<uint8_t>> Trial::Output(
    Runtime& runtime,
    absl::FunctionRef<absl::Status(CommandQueue&)> enqueue) const {
  std::vector<uint8_t> output(
      std::reduce(output_bytes.begin(), output_bytes.end()));
  const auto written = std::span(tensors).last(output_bytes.size());
  const QueuePool::Loan queue = runtime.queues.Utility();
  // Poison the outputs first, so that a kernel that writes nothing cannot pass
  // on stale bytes.
  for (size_t i = 0; i < written.size(); ++i)
    QCONV_RETURN_IF_ERROR(queue->Fill(written[i], output_bytes[i], kPoison));
  QCONV_RETURN_IF_ERROR(enqueue(*queue));
  std::span<uint8_t> rest = output;
  for (size_t i = 0; i < written.size(); ++i) {
    QCONV_RETURN_IF_ERROR(queue->Read(written[i], rest.first(output_bytes[i])));
    rest = rest.subspan(output_bytes[i]);
  }
  QCONV_RETURN_IF_ERROR(queue->Finish());
  return output;
}

}  // namespace qconv::opencl
