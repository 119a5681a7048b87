#include "engine/model/plan.h"

#include <algorithm>
#include <cstddef>
#include <variant>

#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/model/arena.h"
#include "engine/model/lifetimes.h"
#include "engine/ops/operators.h"
#include "engine/tensor/errors.h"

namespace qconv {
namespace {

// Plan::work of an operation with so many `multiply_adds`.
int64_t PriceOf(const Layer& layer, const Geometry& geometry,
                int64_t multiply_adds) {
  constexpr int64_t kToStart = 1 << 16;
  constexpr int64_t kToStoreAnElement = 16;
  // Only integer convolutions have instructions that do many at once.
  int64_t each = ConvShapeOf(layer) == nullptr ? 16 : 1;
  if (std::holds_alternative<FloatConv>(layer)) each = 4;
  const ImageShape& output = geometry.output;
  return SaturatingSum(
      SaturatingSum(kToStart, SaturatingProduct({multiply_adds, each})),
      SaturatingProduct({output.pixels(), output.channels, kToStoreAnElement}));
}

absl::Status InferShapes(const Model& model, std::span<const TensorView> inputs,
                         Plan& plan) {
  plan.shapes.resize(model.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    plan.shapes[model.inputs[i]] = DimensionsOf(inputs[i].info).image;
  }
  int64_t most_work = 0;
  plan.geometries.reserve(model.operations.size());
  for (const Operation& operation : model.operations) {
    std::vector<ImageShape> shapes;
    shapes.reserve(operation.inputs.size());
    for (const int input : operation.inputs)
      shapes.push_back(plan.shapes[input]);
    const absl::StatusOr<Geometry> geometry =
        LayerGeometry(operation.layer, shapes);
    if (!geometry.ok()) {
      return WithPrefix(operation.error_prefix, geometry.status());
    }
    plan.geometries.push_back(*geometry);
    plan.shapes[operation.output] = geometry->output;
    const int64_t work = MultiplyAdds(operation.layer, *geometry);
    plan.multiply_adds = SaturatingSum(plan.multiply_adds, work);
    plan.work =
        SaturatingSum(plan.work, PriceOf(operation.layer, *geometry, work));
    if (work > most_work) {
      most_work = work;
      plan.busiest_operation = static_cast<int>(plan.geometries.size()) - 1;
    }
  }
  return absl::OkStatus();
}

void MeasureValues(const Model& model, Plan& plan) {
  for (size_t value = 0; value < model.values.size(); ++value) {
    const ImageShape& image = plan.shapes[value];
    plan.image_bytes.push_back(SaturatingProduct(
        {image.pixels(),
         PixelBytes(model.values[value].data_type, image.channels)}));
  }
  for (const std::vector<int>* values : {&model.inputs, &model.outputs}) {
    for (const int value : *values) {
      const TensorInfo& info = model.values[value];
      plan.image_bytes[value] =
          ByteSize({1, plan.shapes[value]}, info.data_type, info.layout);
    }
  }
}

// The limit is on the operations run one by one, so that it is the same on
// every device.
absl::Status CheckIntermediates(const Model& model, Plan& plan,
                                const Limits& limits) {
  const ArenaLayout arena =
      ArenaLayout::Create(model, plan.image_bytes, SeparateSteps(model));
  plan.intermediate_bytes = arena.size_bytes;
  absl::Status status = CheckLimit(
      "the size in bytes of an image's intermediate tensors", arena.size_bytes,
      "max_intermediate_bytes", limits.intermediate_bytes);
  if (status.ok()) return status;
  const auto writer = std::ranges::find(model.operations, arena.highest_value,
                                        &Operation::output);
  return WithPrefix(writer->error_prefix, status);
}

absl::Status CheckRequestSize(const Model& model, const Plan& plan,
                              int64_t batch, const Limits& limits) {
  QCONV_RETURN_IF_ERROR(
      CheckLimit("the batch", batch, "max_image_count", kMaxBatch));
  int64_t image_bytes = 0;
  for (const int output : model.outputs) {
    image_bytes = SaturatingSum(image_bytes, plan.image_bytes[output]);
  }
  QCONV_RETURN_IF_ERROR(CheckLimit("the size in bytes of the outputs",
                                   SaturatingProduct({batch, image_bytes}),
                                   "max_output_bytes", limits.output_bytes));
  return CheckLimit("the number of multiply-adds, padding included,",
                    SaturatingProduct({batch, plan.multiply_adds}),
                    "max_multiply_adds", limits.multiply_adds);
}

}  // namespace

absl::StatusOr<Plan> Plan::Create(const Model& model,
                                  std::span<const TensorView> inputs,
                                  const Limits& limits) {
  Plan plan;
  QCONV_RETURN_IF_ERROR(InferShapes(model, inputs, plan));
  MeasureValues(model, plan);
  QCONV_RETURN_IF_ERROR(CheckRequestSize(model, plan, /*batch=*/1, limits));
  QCONV_RETURN_IF_ERROR(CheckIntermediates(model, plan, limits));
  return plan;
}

absl::StatusOr<std::vector<TensorInfo>> Plan::Outputs(
    const Model& model, int64_t batch, const Limits& limits) const {
  for (const Operation& operation : model.operations) {
    QCONV_RETURN_IF_ERROR(WithPrefix(operation.error_prefix,
                                     ConstrainBatch(operation.layer, batch)));
  }
  QCONV_RETURN_IF_ERROR(CheckRequestSize(model, *this, batch, limits));
  std::vector<TensorInfo> outputs;
  outputs.reserve(model.outputs.size());
  for (const int value : model.outputs) {
    TensorInfo& info = outputs.emplace_back(model.values[value]);
    info.shape = ShapeLike(info, {batch, shapes[value]});
  }
  return outputs;
}

int64_t Plan::SizeBytes() const {
  return static_cast<int64_t>(sizeof(Plan) + std::span(shapes).size_bytes() +
                              std::span(image_bytes).size_bytes() +
                              std::span(geometries).size_bytes());
}

}  // namespace qconv
