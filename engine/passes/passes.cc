#include "engine/passes/passes.h"

#include <ranges>
#include <vector>

namespace qconv {
namespace {

constexpr Pass kPasses[] = {
    {"narrow_wide_sums", NarrowWideSums},
    {"fold_padding", FoldPadding},
    {"expose_tables", ExposeTables},
    {"tabulate", Tabulate},
    {"fuse_float_means", FuseFloatMeans},
    {"compose_copies", ComposeCopies},
    {"hoist_tables", HoistTables},
    {"fold_activations", FoldActivations},
    {"sink_convolutions", SinkConvolutions},
    {"fold_binary_scales", FoldBinaryScales},
    {"separate_max_pools", SeparateMaxPools},
    {"make_unsigned", MakeUnsigned},
};

void DropUnread(Graph& graph) {
  std::vector<bool> needed(graph.tensors.size());
  for (const int output : graph.outputs) needed[output] = true;
  for (const GraphNode& node : std::views::reverse(graph.nodes)) {
    if (!needed[node.output]) continue;
    for (const int input : node.inputs) needed[input] = true;
  }
  std::erase_if(graph.nodes,
                [&](const GraphNode& node) { return !needed[node.output]; });
}

}  // namespace

std::span<const Pass> AllPasses() { return kPasses; }

void RunPasses(std::span<const Pass> passes, Graph& graph) {
  for (const Pass& pass : passes) {
    pass.rewrite(graph);
    DropUnread(graph);
  }
}

}  // namespace qconv
