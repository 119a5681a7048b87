#include "client/load/workload.h"

#include <algorithm>
#include <string>
#include <thread>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "client/verify.h"
#include "engine/model/inputs.h"
#include "engine/model/plan.h"
#include "engine/support/worker_pool.h"
#include "proto/convert/convert.h"
#include "qconv/tensor.h"

namespace qconv::load {
namespace {

// Bounds the inputs and expected outputs, which all stay in memory.
class MemoryBudget {
 public:
  absl::Status Take(const TensorInfo& info) {
    constexpr int64_t kMaxBytes = int64_t{2} << 30;
    used_ = SaturatingSum(used_, ByteSize(info));
    if (used_ <= kMaxBytes) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "the samples take more than 2 GiB: use fewer or smaller ones");
  }

 private:
  int64_t used_ = 0;
};

// The inputs of a model.
using Signature = std::vector<TensorInfo>;

int64_t BatchOf(const Signature& signature, const InputOptions& options) {
  const int64_t stated = signature.front().shape[0];
  return stated == kAnySize ? options.batch : stated;
}

absl::StatusOr<Tensors> RandomInputs(const Signature& signature,
                                     const WeightedModel& source,
                                     const InputOptions& options,
                                     MemoryBudget& budget, Random& random) {
  const auto draw = [&](int64_t size) {
    if (!options.vary_shapes) return size;
    return std::uniform_int_distribution(CeilDiv(size, 2), size)(random);
  };
  const int64_t height = draw(source.height);
  const int64_t width = draw(source.width);
  Tensors inputs;
  for (TensorInfo info : signature) {
    Dimensions dimensions = DimensionsOf(info);
    dimensions.count = BatchOf(signature, options);
    if (dimensions.image.height == kAnySize) dimensions.image.height = height;
    if (dimensions.image.width == kAnySize) dimensions.image.width = width;
    info.shape = ShapeLike(info, dimensions);
    QCONV_RETURN_IF_ERROR(budget.Take(info));
    ToProto(info, inputs.Add());
    FillRandomly(*inputs.rbegin(), random);
  }
  return inputs;
}

// `count` images of `whole`, from `first` on.
v1::Tensor Slice(const TensorView& whole, int64_t first, int64_t count) {
  TensorInfo info = whole.info;
  info.shape[0] = count;
  v1::Tensor part;
  ToProto(info, &part);
  if (info.data_type != DataType::kBit) {
    const int64_t image_bytes = std::ssize(whole.data) / whole.info.shape[0];
    part.mutable_data()->assign(
        reinterpret_cast<const char*>(&whole.data[first * image_bytes]),
        count * image_bytes);
    return part;
  }
  // An image of bits need not begin on a byte.
  const int64_t image_bits = DimensionsOf(info).image.elements();
  const auto position = [&part](int64_t index) {
    return client_internal::BitPosition(index, part.bit_order());
  };
  std::string& data = *part.mutable_data();
  data.resize(ByteSize(info));
  for (int64_t to = 0; to < count * image_bits; ++to) {
    const int64_t from = first * image_bits + to;
    data[to / 8] |= (whole.data[from / 8] >> position(from) & 1)
                    << position(to);
  }
  return part;
}

absl::StatusOr<std::vector<Tensors>> RealInputs(const Signature& signature,
                                                const InputOptions& options) {
  const int64_t batch = BatchOf(signature, options);
  int64_t count = options.samples;
  std::vector<TensorView> wholes;
  for (const v1::Tensor& tensor : options.real) {
    wholes.push_back(FromProto(tensor));
    QCONV_RETURN_IF_ERROR(
        CheckTensor(wholes.back(), TensorRole::kActivation, "input"));
    if (tensor.shape(0) < batch) {
      return absl::InvalidArgumentError(
          absl::StrCat("input: got ", tensor.shape(0),
                       " images, expected at least a batch of ", batch));
    }
    count = std::min(count, tensor.shape(0) / batch);
  }
  std::vector<Tensors> all(count);
  for (int64_t i = 0; i < count; ++i) {
    for (const TensorView& whole : wholes) {
      all[i].Add(Slice(whole, i * batch, batch));
    }
  }
  return all;
}

absl::StatusOr<std::vector<Tensors>> MakeInputs(const Signature& signature,
                                                const WeightedModel& source,
                                                const InputOptions& options,
                                                MemoryBudget& budget,
                                                Random& random) {
  if (!options.real.empty()) return RealInputs(signature, options);
  std::vector<Tensors> all(options.samples);
  for (Tensors& inputs : all) {
    QCONV_ASSIGN_OR_RETURN(
        inputs, RandomInputs(signature, source, options, budget, random));
  }
  return all;
}

// Plan::multiply_adds would count the channels that only pad a vector.
double OperationsPerImage(const Model& model, const Plan& plan) {
  double operations = 0;
  for (size_t i = 0; i < model.operations.size(); ++i) {
    const auto add = [&](const auto& layer) {
      if constexpr (requires { layer.shape.depth(); }) {
        operations +=
            2.0 * layer.shape.depth() * plan.geometries[i].output.elements();
      }
    };
    std::visit(add, model.operations[i].layer);
  }
  return operations;
}

// Whether each image of a batch can go through the reference by itself.
bool ImagesRunApart(const Model& model) {
  const auto is_bits = [&](int value) {
    return model.values[value].data_type == DataType::kBit;
  };
  const auto has_full_bias = [](const Operation& operation) {
    return FullBiasOf(operation.layer).count > 1;
  };
  return model.input(0).shape[0] == kAnySize &&
         std::ranges::none_of(model.operations, has_full_bias) &&
         std::ranges::none_of(model.outputs, is_bits);
}

// Gives the samples' expected outputs their bytes. The reference is slow, so it
// takes every core.
absl::Status ComputeExpected(const Model& model, std::span<Sample> samples) {
  const int64_t batch = samples.front().inputs[0].shape(0);
  const int64_t step = ImagesRunApart(model) ? 1 : batch;
  const auto compute = [&](Sample& sample, int64_t first) -> absl::Status {
    Tensors parts;
    std::vector<TensorView> views;
    for (const v1::Tensor& input : sample.inputs) {
      parts.Add(Slice(FromProto(input), first, step));
      views.push_back(FromProto(*parts.rbegin()));
    }
    QCONV_ASSIGN_OR_RETURN(const std::vector<OwnedTensor> outputs,
                           RunReference(model, std::move(views)));
    for (size_t i = 0; i < outputs.size(); ++i) {
      std::ranges::copy(outputs[i].data,
                        sample.expected[i].data.begin() +
                            first * std::ssize(outputs[i].data));
    }
    return absl::OkStatus();
  };
  std::vector<absl::Status> outcomes(std::ssize(samples) * batch / step);
  {
    WorkerPool pool(static_cast<int>(std::clamp<int64_t>(
        std::thread::hardware_concurrency(), 1, std::ssize(outcomes))));
    for (int64_t i = 0; i < std::ssize(outcomes); ++i) {
      pool.Post([&, i] {
        outcomes[i] = compute(samples[i * step / batch], i * step % batch);
      });
    }
  }
  for (const absl::Status& outcome : outcomes) QCONV_RETURN_IF_ERROR(outcome);
  return absl::OkStatus();
}

// With `verify` it has room for its expected outputs.
absl::StatusOr<Sample> MakeSample(const Model& model, Tensors inputs,
                                  bool verify, MemoryBudget& budget) {
  Sample sample;
  sample.inputs = std::move(inputs);
  std::vector<TensorView> views;
  for (const v1::Tensor& input : sample.inputs) {
    views.push_back(FromProto(input));
  }
  QCONV_ASSIGN_OR_RETURN(views, BindInputs(model, std::move(views)));
  QCONV_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(model, views, Limits()));
  const int64_t batch = views.front().info.shape[0];
  sample.operations = batch * OperationsPerImage(model, plan);
  for (const int output : model.outputs) {
    sample.output_bytes.push_back(batch * plan.image_bytes[output]);
  }
  if (!verify) return sample;

  QCONV_ASSIGN_OR_RETURN(const std::vector<TensorInfo> outputs,
                         plan.Outputs(model, batch, Limits()));
  for (const TensorInfo& output : outputs) {
    QCONV_RETURN_IF_ERROR(budget.Take(output));
    sample.expected.push_back({output, std::vector<uint8_t>(ByteSize(output))});
  }
  QCONV_ASSIGN_OR_RETURN(sample.needs_tolerance, NeedsTolerance(model));
  return sample;
}

}  // namespace

absl::Status Sample::Verify(const Tensors& outputs,
                            std::span<const std::span<uint8_t>> places) const {
  if (expected.empty()) return absl::OkStatus();
  if (outputs.size() != std::ssize(expected)) {
    return absl::DataLossError(absl::StrCat(
        "got ", outputs.size(), " outputs, expected ", expected.size()));
  }
  for (int i = 0; i < outputs.size(); ++i) {
    QCONV_RETURN_IF_ERROR(CheckKnownFields(outputs[i]));
    TensorView actual = FromProto(outputs[i]);
    if (!places.empty()) actual.data = places[i];
    QCONV_RETURN_IF_ERROR(VerifyOutput(actual, expected[i], needs_tolerance));
  }
  return absl::OkStatus();
}

absl::StatusOr<Workload> Workload::Create(std::vector<WeightedModel> models,
                                          const InputOptions& options,
                                          Random& random) {
  Workload workload;
  MemoryBudget budget;
  for (WeightedModel& source : models) {
    QCONV_RETURN_IF_ERROR(CheckKnownFields(source.model));
    QCONV_ASSIGN_OR_RETURN(const Model model,
                           Model::Create(FromProto(source.model), Limits()));
    Signature signature;
    signature.reserve(model.inputs.size());
    for (const int input : model.inputs)
      signature.push_back(model.values[input]);
    QCONV_ASSIGN_OR_RETURN(
        std::vector<Tensors> all_inputs,
        MakeInputs(signature, source, options, budget, random));
    for (Tensors& inputs : all_inputs) {
      QCONV_ASSIGN_OR_RETURN(Sample sample, MakeSample(model, std::move(inputs),
                                                       options.verify, budget));
      sample.model = std::ssize(workload.models);
      workload.order.insert(workload.order.end(), source.weight,
                            std::ssize(workload.samples));
      workload.samples.push_back(std::move(sample));
    }
    if (options.verify) {
      QCONV_RETURN_IF_ERROR(ComputeExpected(
          model, std::span(workload.samples).last(all_inputs.size())));
    }
    // A test must not bind names on the server.
    source.model.clear_name();
    workload.models.push_back(std::move(source.model));
  }
  std::ranges::shuffle(workload.order, random);
  return workload;
}

absl::StatusOr<Workload> Workload::ForHeldModel(const v1::ModelInfo& model,
                                                int64_t height, int64_t width,
                                                const InputOptions& options,
                                                Random& random) {
  const auto signature_of = [](const auto& tensors) {
    v1::Model holder;
    *holder.mutable_inputs() = tensors;
    return FromProto(holder).inputs;
  };
  const Signature signature = signature_of(model.inputs());
  for (const TensorInfo& input : signature) {
    QCONV_RETURN_IF_ERROR(
        CheckTensorInfo(input, TensorRole::kModelInput, "input"));
  }
  std::vector<int64_t> output_bytes;
  for (TensorInfo output : signature_of(model.outputs())) {
    output.shape[0] = BatchOf(signature, options);
    if (std::ranges::count(output.shape, kAnySize) > 0) {
      output_bytes.clear();
      break;
    }
    output_bytes.push_back(ByteSize(output));
  }
  MemoryBudget budget;
  QCONV_ASSIGN_OR_RETURN(
      std::vector<Tensors> all_inputs,
      MakeInputs(signature, {.height = height, .width = width}, options, budget,
                 random));
  Workload workload;
  workload.models.emplace_back();
  for (Tensors& inputs : all_inputs) {
    workload.order.push_back(std::ssize(workload.samples));
    workload.samples.push_back(
        {.inputs = std::move(inputs), .output_bytes = output_bytes});
  }
  return workload;
}

}  // namespace qconv::load
