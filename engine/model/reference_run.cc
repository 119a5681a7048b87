#include "engine/model/reference_run.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/status_macros.h"
#include "engine/model/arena.h"
#include "engine/model/images.h"
#include "engine/model/inputs.h"
#include "engine/model/lifetimes.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/tensor/limits.h"
#include "engine/tensor/tensor.h"
#include "kernels/reference/reference.h"

namespace qconv {
namespace {

void RunImage(const Model& model, const Plan& plan, const ArenaLayout& layout,
              const Image& image, uint8_t* arena) {
  for (size_t step = 0; step < model.operations.size(); ++step) {
    const Operation& operation = model.operations[step];
    std::vector<const uint8_t*> sources;
    sources.reserve(operation.inputs.size());
    for (const int input : operation.inputs) {
      sources.push_back(image.Source(layout.placements[input], arena));
    }
    reference::Run(
        operation.layer, plan.geometries[step], sources,
        image.Destination(layout.placements[operation.output], arena),
        image.index);
  }
}

}  // namespace

absl::StatusOr<std::vector<OwnedTensor>> RunReference(
    const Model& model, std::vector<TensorView> inputs) {
  const Limits limits;
  QCONV_ASSIGN_OR_RETURN(inputs, BindInputs(model, std::move(inputs)));
  QCONV_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(model, inputs, limits));
  QCONV_ASSIGN_OR_RETURN(
      const std::vector<TensorInfo> infos,
      plan.Outputs(model, inputs.front().info.shape[0], limits));

  std::vector<OwnedTensor> outputs;
  outputs.reserve(infos.size());
  std::vector<std::span<uint8_t>> buffers;
  for (const TensorInfo& info : infos) {
    outputs.push_back({info, std::vector<uint8_t>(ByteSize(info))});
    buffers.emplace_back(outputs.back().data);
  }
  RequestImages request(model, plan, inputs, buffers, /*cancelled=*/nullptr);
  const ArenaLayout layout =
      ArenaLayout::Create(model, plan.image_bytes, SeparateSteps(model));
  std::vector<uint8_t> arena(layout.size_bytes);
  for (const Image& image : request.images()) {
    RunImage(model, plan, layout, image, arena.data());
  }
  request.Finish();
  return outputs;
}

}  // namespace qconv
