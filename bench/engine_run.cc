#include "bench/engine_run.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/model/inputs.h"
#include "engine/model/reference_run.h"
#include "engine/tensor/compare.h"

namespace qconv::bench {

absl::StatusOr<std::unique_ptr<EngineRun>> EngineRun::Create(
    const Problem& problem, Device& device) {
  const Limits limits = {.output_bytes = int64_t{4} << 30};
  auto run = absl::WrapUnique(new EngineRun(problem));
  QCONV_ASSIGN_OR_RETURN(
      Model model,
      Model::Create(SingleLayerModel(problem.input().info, problem.layer()),
                    limits));
  run->model_ = std::make_shared<Model>(std::move(model));
  QCONV_ASSIGN_OR_RETURN(const std::vector<TensorView> inputs,
                         BindInputs(*run->model_, {problem.input()}));
  QCONV_ASSIGN_OR_RETURN(run->plan_,
                         Plan::Create(*run->model_, inputs, limits));
  QCONV_ASSIGN_OR_RETURN(
      const std::vector<TensorInfo> outputs,
      run->plan_.Outputs(*run->model_, problem.batch(), limits));
  const int64_t size = ByteSize(outputs[0]);
  run->output_ = std::span(run->output_bytes_.Reserve(size), size);
  run->images_.emplace(*run->model_, run->plan_, inputs,
                       std::span(&run->output_, 1), nullptr);
  QCONV_ASSIGN_OR_RETURN(run->prepared_, device.Prepare(run->model_, limits));
  QCONV_ASSIGN_OR_RETURN(run->kernel_, run->prepared_->Execute(
                                           run->plan_, run->images_->images()));
  run->images_->Finish();
  return run;
}

void EngineRun::Run() {
  CHECK_OK(prepared_->Execute(plan_, images_->images()));
  images_->Finish();
}

absl::Status EngineRun::Verify(std::vector<uint8_t>& expected) const {
  const DataType type = problem_.input().info.data_type;
  if (expected.empty()) {
    TensorView first = problem_.input();
    first.info.shape[0] = 1;
    first.data = first.data.first(ByteSize(first.info));
    QCONV_ASSIGN_OR_RETURN(std::vector<OwnedTensor> outputs,
                           RunReference(*model_, {first}));
    expected = std::move(outputs[0].data);
    // The next image may start within this byte.
    if (type == DataType::kBit && plan_.shapes.back().elements() % 8 != 0)
      expected.pop_back();
  }
  if (OutputsAgree(expected, output_.first(expected.size()), type, 0))
    return absl::OkStatus();
  return absl::InternalError(absl::StrCat(
      problem_.shape().Name(), ": ", kernel_, " differs from the reference"));
}

bool OutputsAgree(std::span<const uint8_t> a, std::span<const uint8_t> b,
                  DataType type, int steps) {
  if (type != DataType::kFloat32) {
    const int flip = Lowest(type) & 0xFF;
    return std::ranges::equal(a, b, [&](uint8_t x, uint8_t y) {
      return std::abs((x ^ flip) - (y ^ flip)) <= steps;
    });
  }
  return CompareElements(type, a, b, ToleranceOf(type)).ok();
}

}  // namespace qconv::bench
