// The rewrites of a graph, which every device shares. None changes the bytes of
// an output, and passes_test.cc checks that for each on random graphs.
//
// Only `Graph::outputs` are sure to be computed afterwards. A run that inspects
// an inner tensor makes it an output first.

#ifndef QCONV_ENGINE_PASSES_PASSES_H_
#define QCONV_ENGINE_PASSES_PASSES_H_

#include <span>
#include <string_view>

#include "engine/graph/graph.h"

namespace qconv {

struct Pass {
  std::string_view name;
  // It may leave nodes that no output needs any more.
  void (*rewrite)(Graph& graph) = nullptr;
};

// In the order in which they run.
std::span<const Pass> AllPasses();

// Runs each pass, and drops the nodes that it has left unread.
void RunPasses(std::span<const Pass> passes, Graph& graph);

// Turns a convolution and its WideSums back into one convolution, where a
// smaller bias gives the same bytes. It shrinks the biases of dead channels
// too.
void NarrowWideSums(Graph& graph);

// Lets a convolution do the padding of its input.
void FoldPadding(Graph& graph);

// Makes nodes of the tables that bring a concatenation's inputs to its scale,
// so that the next passes can merge and move them.
void ExposeTables(Graph& graph);

// Makes one table of any 8-bit function of one 8-bit tensor, however many nodes
// and float tensors it takes.
void Tabulate(Graph& graph);

// Makes one 8-bit mean of a float mean between a Dequantize and a Quantize, as
// squeeze-and-excite blocks are exported.
void FuseFloatMeans(Graph& graph);

// Makes one copy of reshapes, transposes and slices in a row, as a channel
// shuffle or a depth-to-space is exported.
void ComposeCopies(Graph& graph);

// Moves a table before the copies or the upsampling that it follows, where it
// then has fewer elements or joins a convolution.
void HoistTables(Graph& graph);

// Moves a clamp or a float activation into the node that writes its input.
void FoldActivations(Graph& graph);

// Moves a convolution to just before the elementwise node that alone reads it,
// so that a device can claim the two as one step.
void SinkConvolutions(Graph& graph);

// Moves the scale of a binary convolution's 8-bit output into those of its
// channels, which saves a division for each element.
void FoldBinaryScales(Graph& graph);

// Takes a large 8-bit max pool along the rows and then down the columns, so
// that its time follows the window's side rather than its area.
void SeparateMaxPools(Graph& graph);

// Keeps inner INT8 tensors as UINT8, 128 higher, wherever the nodes on both
// sides allow it. An x86 processor multiplies those without a copy.
void MakeUnsigned(Graph& graph);

}  // namespace qconv

#endif  // QCONV_ENGINE_PASSES_PASSES_H_
