#include "engine/model/model.h"

#include <algorithm>
#include <utility>

#include "absl/status/status.h"
#include "base/status_macros.h"
#include "engine/model/graph_lowering.h"
#include "engine/model/plan.h"
#include "engine/passes/passes.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

// A model of one input size that passes a limit could never run.
absl::Status CheckFixedSize(const Model& model, const Limits& limits) {
  std::vector<TensorView> inputs;
  for (const int input : model.inputs) {
    const ImageShape image = DimensionsOf(model.values[input]).image;
    if (image.height == kAnySize || image.width == kAnySize) {
      return absl::OkStatus();
    }
    inputs.push_back({model.values[input], {}});
  }
  int64_t batch = 1;
  for (const TensorInfo& value : model.values) {
    batch = std::max(batch, value.shape[0]);
  }
  QCONV_ASSIGN_OR_RETURN(const Plan plan, Plan::Create(model, inputs, limits));
  return plan.Outputs(model, batch, limits).status();
}

absl::StatusOr<Model> Build(std::shared_ptr<const Graph> graph,
                            const Selection& selection, const Limits& limits) {
  Graph fused = *graph;
  selection.AddTo(fused);
  RunPasses(AllPasses(), fused);
  Model model = LowerGraph(std::move(fused));
  model.warnings = graph->warnings;
  model.node_count = graph->node_count;
  model.size_bytes += graph->size_bytes + int64_t{sizeof(Model)};
  model.source = std::move(graph);
  QCONV_RETURN_IF_ERROR(CheckFixedSize(model, limits));
  return model;
}

}  // namespace

absl::StatusOr<Model> Model::Create(const ModelSpec& spec,
                                    const Limits& limits) {
  QCONV_ASSIGN_OR_RETURN(Graph graph, Graph::Create(spec, limits));
  return Build(std::make_shared<const Graph>(std::move(graph)), {}, limits);
}

absl::StatusOr<Model> Model::With(const Selection& selection,
                                  const Limits& limits) const {
  return Build(source, selection, limits);
}

const std::string& Model::NodeName(int node) const {
  return source->tensors[node].name;
}

}  // namespace qconv
