#include "engine/testing/cpu/reference_check.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/status_macros.h"
#include "engine/cpu/cpu_model.h"
#include "engine/cpu/threads/workers.h"
#include "engine/model/images.h"
#include "engine/model/inputs.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/model/reference_run.h"
#include "engine/tensor/compare.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/cases/random_layers.h"
#include "engine/testing/cpu/guarded_buffer.h"
#include "kernels/cpu/aligned_buffer.h"
#include "kernels/cpu/conv/microkernel.h"

namespace qconv::cpu {
namespace {

void Poison(Workers& workers) {
  const auto poison = [](AlignedBuffer& buffer) {
    // All ones is a NaN, and the largest byte.
    std::fill_n(buffer.data(), buffer.size(), 0xFF);
  };
  poison(workers.arena);
  for (Scratch& scratch : workers.scratch) {
    poison(scratch.patch);
    poison(scratch.bands);
    poison(scratch.arena);
    poison(scratch.patch_sources);
    std::ranges::fill(scratch.source_offsets, INT64_MAX / 2);
    std::ranges::fill(scratch.output_offsets, INT64_MAX / 2);
    std::ranges::fill(scratch.pixel_sums, 12345);
  }
}

// Returns the kernel's name.
absl::StatusOr<std::string> RunAndCompare(
    const std::shared_ptr<const Model>& model, std::vector<TensorView> inputs,
    const std::vector<OwnedTensor>& expected, double tolerance,
    const KernelSet& kernels, Lanes& lanes, bool guard_end) {
  std::list<testing::GuardedBuffer> buffers;
  for (TensorView& input : inputs) {
    const auto copy =
        buffers.emplace_back(input.data.size(), guard_end).bytes();
    std::ranges::copy(input.data, copy.begin());
    input.data = copy;
  }
  std::vector<std::span<uint8_t>> outputs;
  outputs.reserve(expected.size());
  for (const OwnedTensor& tensor : expected) {
    outputs.push_back(
        buffers.emplace_back(tensor.data.size(), guard_end).bytes());
  }
  QCONV_ASSIGN_OR_RETURN(inputs, BindInputs(*model, std::move(inputs)));
  QCONV_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(*model, inputs, {}));
  QCONV_ASSIGN_OR_RETURN(const auto prepared,
                         PrepareCpuModel(model, kernels, {}, lanes));
  RequestImages images(*model, plan, inputs, outputs, nullptr);
  Poison(lanes.first());
  QCONV_ASSIGN_OR_RETURN(std::string kernel,
                         prepared->Execute(plan, images.images()));
  images.Finish();
  for (size_t i = 0; i < outputs.size(); ++i) {
    QCONV_RETURN_IF_ERROR(CompareElements(
        expected[i].info.data_type, expected[i].data, outputs[i], tolerance));
  }
  return kernel;
}

}  // namespace

absl::StatusOr<std::string> CheckAgainstReference(
    const testing::RandomCase& test, const KernelSet& kernels,
    Lanes& one_thread, Lanes& many_threads) {
  QCONV_ASSIGN_OR_RETURN(Model checked, Model::Create(test.spec, {}));
  const auto model = std::make_shared<const Model>(std::move(checked));
  QCONV_ASSIGN_OR_RETURN(const std::vector<OwnedTensor> expected,
                         RunReference(*model, test.inputs));
  QCONV_RETURN_IF_ERROR(RunAndCompare(model, test.inputs, expected,
                                      test.tolerance, kernels, one_thread,
                                      /*guard_end=*/true)
                            .status());
  return RunAndCompare(model, test.inputs, expected, test.tolerance, kernels,
                       many_threads, /*guard_end=*/false);
}

}  // namespace qconv::cpu
