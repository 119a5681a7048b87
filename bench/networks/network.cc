#include "bench/networks/network.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "bench/race.h"
#include "bench/workers/devices.h"
#include "client/verify.h"
#include "engine/cpu/cpu_device.h"
#include "engine/tensor/compare.h"
#include "kernels/layers/tolerance.h"
#include "proto/convert/convert.h"
#include "proto/convert/model_file.h"

namespace qconv::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kMaxInputBytes = int64_t{4} << 30;

template <typename Float>
void FillNormally(std::mt19937& random, std::vector<uint8_t>& data) {
  std::normal_distribution<float> normal;
  for (size_t i = 0; i < data.size(); i += sizeof(Float)) {
    const auto value = static_cast<Float>(normal(random));
    std::memcpy(&data[i], &value, sizeof(Float));
  }
}

absl::StatusOr<std::vector<OwnedTensor>> RandomInputs(const Model& model,
                                                      int batch, int64_t side) {
  std::vector<OwnedTensor> inputs;
  for (const int value : model.inputs) {
    auto& [info, data] = inputs.emplace_back(model.values[value]);
    info.shape[0] = batch;
    std::ranges::replace(info.shape, kAnySize, side);
    if (ByteSize(info) > kMaxInputBytes) {
      return absl::InvalidArgumentError(
          absl::StrCat("a batch of ", batch, " makes the input ",
                       Quoted(info.name), " larger than 4 GiB"));
    }
    data.resize(ByteSize(info));
    std::mt19937 random(inputs.size());
    if (info.data_type == DataType::kFloat32) {
      FillNormally<float>(random, data);
    } else if (info.data_type == DataType::kFloat16) {
      FillNormally<_Float16>(random, data);
    } else {
      std::ranges::generate(data, random);
    }
  }
  return inputs;
}

std::vector<TensorView> Views(const std::vector<OwnedTensor>& tensors) {
  std::vector<TensorView> views(tensors.size());
  std::ranges::transform(tensors, views.begin(), &OwnedTensor::view);
  return views;
}

// Calls `sample`, which returns seconds, once to warm up and then for about
// `seconds`.
template <typename Sample>
absl::StatusOr<Timing> Repeat(double seconds, Sample sample) {
  QCONV_RETURN_IF_ERROR(sample().status());
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  std::vector<double> times;
  while (times.empty() || Clock::now() < end) {
    QCONV_ASSIGN_OR_RETURN(times.emplace_back(), sample());
  }
  const auto [least, most] = std::ranges::minmax(times);
  return Timing{.median = Median(times), .least = least, .most = most};
}

}  // namespace

absl::StatusOr<std::unique_ptr<Network>> Network::Open(
    const std::string& path, Device& device, const NetworkOptions& options) {
  QCONV_ASSIGN_OR_RETURN(const v1::Model file, ReadModelFile(path));
  QCONV_RETURN_IF_ERROR(CheckKnownFields(file));
  QCONV_ASSIGN_OR_RETURN(Model model, Model::Create(FromProto(file), kLimits));
  auto network = absl::WrapUnique(new Network(device, options));
  network->model_ = std::make_shared<Model>(std::move(model));
  QCONV_ASSIGN_OR_RETURN(network->prepared_,
                         device.Prepare(network->model_, kLimits));
  if (options.verify_by_reference) {
    QCONV_RETURN_IF_ERROR(network->VerifyByReference());
  }
  return network;
}

absl::StatusOr<ModelRun*> Network::Load(int batch) {
  if (const auto found = batches_.find(batch); found != batches_.end()) {
    return found->second.run.get();
  }
  Batch made;
  QCONV_ASSIGN_OR_RETURN(made.inputs,
                         RandomInputs(*model_, batch, options_.side));
  QCONV_ASSIGN_OR_RETURN(made.expected, RunOnCpu(Views(made.inputs)));
  QCONV_ASSIGN_OR_RETURN(
      made.run, ModelRun::Create(*model_, *prepared_, Views(made.inputs)));
  if (options_.tune && is_opencl()) {
    QCONV_RETURN_IF_ERROR(
        opencl()->Tune(made.run->plan(), made.run->images()).status());
    QCONV_RETURN_IF_ERROR(made.run->Run());
  }
  QCONV_RETURN_IF_ERROR(Verify(*made.run, made.expected, "the cpu device's"));
  return batches_.emplace(batch, std::move(made)).first->second.run.get();
}

absl::StatusOr<Timing> Network::Time(int batch, double seconds) {
  QCONV_ASSIGN_OR_RETURN(ModelRun* const run, Load(batch));
  run->ClearOutputs();
  QCONV_ASSIGN_OR_RETURN(
      const Timing timing, Repeat(seconds, [&]() -> absl::StatusOr<double> {
        const auto start = Clock::now();
        QCONV_RETURN_IF_ERROR(run->Run());
        return std::chrono::duration<double>(Clock::now() - start).count();
      }));
  QCONV_RETURN_IF_ERROR(
      Verify(*run, batches_.at(batch).expected, "the cpu device's"));
  return timing;
}

absl::StatusOr<Timing> Network::TimeOnDevice(int batch, double seconds) {
  // Enough to hide the first launch, and few enough for a driver's queue.
  constexpr int kRepeats = 3;
  if (!is_opencl()) {
    return absl::InvalidArgumentError("only an OpenCL device has a clock");
  }
  QCONV_ASSIGN_OR_RETURN(const ModelRun* const run, Load(batch));
  QCONV_ASSIGN_OR_RETURN(const Timing timing, Repeat(seconds, [&] {
                           return opencl()->TimeOnDevice(
                               run->plan(), run->images(), kRepeats);
                         }));
  QCONV_RETURN_IF_ERROR(CheckNoFallback(device_));
  return timing;
}

bool Network::is_exact() const {
  // The error, for a model that computes on from an inexact float, counts too.
  return !NeedsTolerance(*model_).value_or(true);
}

OpenClModel* Network::opencl() const {
  return dynamic_cast<OpenClModel*>(prepared_.get());
}

// The device is made anew, so that its threads are gone when timing starts.
absl::StatusOr<std::vector<OwnedTensor>> Network::RunOnCpu(
    const std::vector<TensorView>& inputs) const {
  QCONV_ASSIGN_OR_RETURN(const auto cpu, CreateCpuDevice({}));
  QCONV_ASSIGN_OR_RETURN(const auto prepared, cpu->Prepare(model_, kLimits));
  QCONV_ASSIGN_OR_RETURN(const auto run,
                         ModelRun::Create(*model_, *prepared, inputs));
  std::vector<OwnedTensor> outputs;
  for (const auto& [info, data] : run->outputs()) {
    outputs.push_back({info, {data.begin(), data.end()}});
  }
  return outputs;
}

absl::Status Network::VerifyByReference() {
  QCONV_ASSIGN_OR_RETURN(const ModelRun* const run, Load(1));
  QCONV_ASSIGN_OR_RETURN(const std::vector<OwnedTensor> expected,
                         RunReference(*model_, run->inputs()));
  return Verify(*run, expected, "the reference's");
}

absl::Status Network::Verify(const ModelRun& run,
                             const std::vector<OwnedTensor>& expected,
                             const std::string& source) const {
  for (size_t i = 0; i < expected.size(); ++i) {
    const auto& [info, data] = expected[i];
    const absl::Status status =
        CompareElements(info.data_type, data, run.outputs()[i].data,
                        is_exact() ? 0 : ToleranceOf(info.data_type));
    if (status.ok()) continue;
    return absl::DataLossError(absl::StrCat(
        "at batch ", info.shape[0], " the output ", Quoted(info.name),
        " differs from ", source, ": ", status.message()));
  }
  return CheckNoFallback(device_);
}

}  // namespace qconv::bench
