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

absl::StatusOr<std::unique_ptr<ModelRun>> ModelRun::Create(
    const Model& model, PreparedModel& prepared,
    std::vector<TensorView> inputs) {
  auto run = absl::WrapUnique(new ModelRun(model, prepared));
  QCONV_ASSIGN_OR_RETURN(run->inputs_, BindInputs(model, std::move(inputs)));
  QCONV_ASSIGN_OR_RETURN(run->plan_,
                         Plan::Create(model, run->inputs_, kLimits));
  const int64_t batch = run->inputs_.front().info.shape[0];
  QCONV_ASSIGN_OR_RETURN(const std::vector<TensorInfo> outputs,
                         run->plan_.Outputs(model, batch, kLimits));
  for (const TensorInfo& info : outputs) {
    const int64_t size = ByteSize(info);
    run->destinations_.emplace_back(run->buffers_.emplace_back().Reserve(size),
                                    size);
    run->outputs_.push_back({info, run->destinations_.back()});
  }
  run->images_.emplace(model, run->plan_, run->inputs_, run->destinations_,
                       nullptr);
  QCONV_RETURN_IF_ERROR(run->Run());
  return run;
}

absl::Status ModelRun::Run() { return Execute(*images_); }

absl::StatusOr<std::vector<KernelTime>> ModelRun::TimeSteps() {
  std::vector<KernelTime> times;
  RequestImages images(model_, plan_, inputs_, destinations_, nullptr, &times);
  QCONV_RETURN_IF_ERROR(Execute(images));
  return times;
}

void ModelRun::ClearOutputs() {
  for (const std::span<uint8_t> bytes : destinations_) {
    std::ranges::fill(bytes, 0);
  }
}

absl::Status ModelRun::Execute(RequestImages& images) {
  QCONV_ASSIGN_OR_RETURN(kernel_, prepared_.Execute(plan_, images.images()));
  images.Finish();
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<EngineRun>> EngineRun::Create(
    const Problem& problem, Device& device) {
  auto run = absl::WrapUnique(new EngineRun(problem));
  QCONV_ASSIGN_OR_RETURN(
      Model model,
      Model::Create(SingleLayerModel(problem.input().info, problem.layer()),
                    kLimits));
  run->model_ = std::make_shared<Model>(std::move(model));
  QCONV_ASSIGN_OR_RETURN(run->prepared_, device.Prepare(run->model_, kLimits));
  QCONV_ASSIGN_OR_RETURN(
      run->run_,
      ModelRun::Create(*run->model_, *run->prepared_, {problem.input()}));
  return run;
}

void EngineRun::Run() { CHECK_OK(run_->Run()); }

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
    if (type == DataType::kBit && plan().shapes.back().elements() % 8 != 0)
      expected.pop_back();
  }
  if (OutputsAgree(expected, output().first(expected.size()), type, 0))
    return absl::OkStatus();
  return absl::InternalError(absl::StrCat(
      problem_.shape().Name(), ": ", kernel(), " differs from the reference"));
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
