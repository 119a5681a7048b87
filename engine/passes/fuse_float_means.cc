// The pass FuseFloatMeans, of passes.h.

#include <utility>
#include <variant>
#include <vector>

#include "engine/graph/dataflow.h"
#include "engine/graph/graph.h"
#include "engine/passes/passes.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/reductions.h"
#include "kernels/layers/types.h"

namespace qconv {
namespace {

// Whether a Quantize or a Dequantize has one quantization for every channel,
// with a scale that keeps any mean finite.
template <typename Conversion>
bool IsPlain(const Conversion* layer) {
  return layer != nullptr && IsPerTensor(*layer) &&
         layer->scales.front() > 0x1p-60F && layer->scales.front() < 0x1p60F;
}

// The node that writes the first input of `node`, if that needs no preparation.
const GraphNode* ProducerOf(const Graph& graph, const Dataflow& flow,
                            const GraphNode& node) {
  const int producer = flow.producer(node.inputs.front());
  return producer == Dataflow::kNone || !node.preparations.empty()
             ? nullptr
             : &graph.nodes[producer];
}

}  // namespace

void FuseFloatMeans(Graph& graph) {
  const Dataflow flow = graph.Flow();
  for (GraphNode& last : graph.nodes) {
    const GraphNode* const middle = ProducerOf(graph, flow, last);
    if (middle == nullptr || flow.SoleReader(middle->output) == Dataflow::kNone)
      continue;
    const GraphNode* const first = ProducerOf(graph, flow, *middle);
    if (first == nullptr || !first->preparations.empty()) continue;
    const auto* const dequantize = std::get_if<Dequantize>(&first->layer);
    const auto* const mean = std::get_if<Mean>(&middle->layer);
    const auto* const quantize = std::get_if<Quantize>(&last.layer);
    if (mean == nullptr || !IsPlain(dequantize) || !IsPlain(quantize) ||
        dequantize->output_type != DataType::kFloat32 ||
        !Is8Bit(dequantize->input_type) ||
        dequantize->input_type != quantize->output_type ||
        quantize->multiplies || quantize->ties_away)
      continue;

    Mean fused = *mean;
    fused.reducer = {
        .method = Reducer::Method::kDequantized,
        .type = dequantize->input_type,
        .input_zero_point = dequantize->zero_points.front(),
        .input_scale = dequantize->scales.front(),
        .output_scale = quantize->scales.front(),
        .range = {quantize->zero_points.front(), quantize->min, quantize->max}};
    last.layer = std::move(fused);
    last.inputs = first->inputs;
    last.error_prefix = middle->error_prefix;
    for (const GraphNode* const node : {middle, first}) {
      last.computes.insert(last.computes.begin(), node->computes.begin(),
                           node->computes.end());
    }
  }
}

}  // namespace qconv
