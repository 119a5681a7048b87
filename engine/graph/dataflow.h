// Who writes and who reads each tensor of a list of nodes or operations.

#ifndef QCONV_ENGINE_GRAPH_DATAFLOW_H_
#define QCONV_ENGINE_GRAPH_DATAFLOW_H_

#include <cstddef>
#include <iterator>
#include <span>
#include <vector>

namespace qconv {

class Dataflow {
 public:
  static constexpr int kNone = -1;

  // A `Node` has `inputs` and an `output`, which are numbers of tensors.
  template <typename Node>
  Dataflow(const std::vector<Node>& nodes, size_t tensor_count,
           std::span<const int> outputs)
      : tensors_(tensor_count) {
    for (int index = 0; index < std::ssize(nodes); ++index) {
      tensors_[nodes[index].output].producer = index;
      for (const int input : nodes[index].inputs) {
        tensors_[input].readers.push_back(index);
      }
    }
    for (const int output : outputs) tensors_[output].is_output = true;
  }

  // kNone for an input of the model.
  int producer(int tensor) const { return tensors_[tensor].producer; }
  // In order, once for each of their inputs that is `tensor`.
  const std::vector<int>& readers(int tensor) const {
    return tensors_[tensor].readers;
  }
  // Whether the model returns `tensor`.
  bool is_output(int tensor) const { return tensors_[tensor].is_output; }

  // The node that alone needs `tensor`, and only once, or kNone.
  int SoleReader(int tensor) const {
    return readers(tensor).size() == 1 && !is_output(tensor)
               ? readers(tensor).front()
               : kNone;
  }

  // The node that writes `tensor` for just one reader, or kNone.
  int SoleWriter(int tensor) const {
    return SoleReader(tensor) == kNone ? kNone : producer(tensor);
  }

 private:
  struct Uses {
    int producer = kNone;
    std::vector<int> readers;
    bool is_output = false;
  };

  std::vector<Uses> tensors_;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_GRAPH_DATAFLOW_H_
