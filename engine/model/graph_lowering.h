// Turns a graph's nodes into operations on channels-last images.

#ifndef QCONV_ENGINE_MODEL_GRAPH_LOWERING_H_
#define QCONV_ENGINE_MODEL_GRAPH_LOWERING_H_

#include "engine/graph/graph.h"
#include "engine/model/model.h"

namespace qconv {

// Adds the changes of layout and the binarizing that the nodes need. It fills
// in the model's values and operations, and their size.
Model LowerGraph(Graph graph);

}  // namespace qconv

#endif  // QCONV_ENGINE_MODEL_GRAPH_LOWERING_H_
