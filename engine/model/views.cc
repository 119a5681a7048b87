#include "engine/model/views.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "engine/graph/dataflow.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/types.h"
#include "kernels/reference/reference.h"

namespace qconv {
namespace {

// The first channel that `operation` takes, if it is a slice of neighbouring
// channels of every pixel.
std::optional<int64_t> SlicedChannel(const Model& model,
                                     const Operation& operation) {
  const auto* copy = std::get_if<StridedCopy>(&operation.layer);
  const bool slices =
      copy != nullptr &&
      SlicesChannels(*copy,
                     DimensionsOf(model.values[operation.inputs[0]]).image,
                     DimensionsOf(model.values[operation.output]).image);
  return slices ? std::optional(copy->first_element) : std::nullopt;
}

class ViewFinder {
 public:
  ViewFinder(const Model& model, std::span<const ViewSupport> support)
      : model_(model),
        flow_(model.Flow()),
        support_(support.begin(), support.end()) {}

  Views Run() && {
    // Last first, as a slice that has become a view can read one.
    for (int i = static_cast<int>(support_.size()) - 1; i >= 0; --i)
      TrySlice(i);
    for (const Operation& operation : model_.operations)
      TryConcatenation(operation);
    return std::move(views_);
  }

 private:
  bool MayBeView(int value) const {
    return flow_.producer(value) != Dataflow::kNone &&
           !flow_.is_output(value) && !views_.contains(value) &&
           std::ranges::all_of(flow_.readers(value), [&](int reader) {
             return support_[reader].reads;
           });
  }

  void TrySlice(int index) {
    const Operation& operation = model_.operations[index];
    const std::optional<int64_t> channel = SlicedChannel(model_, operation);
    if (!channel || !MayBeView(operation.output)) return;
    views_[operation.output] = {operation.inputs[0], *channel};
    support_[index].reads = true;
  }

  void TryConcatenation(const Operation& operation) {
    const auto* layer = std::get_if<Concatenation>(&operation.layer);
    if (layer == nullptr || layer->axis != &ImageShape::channels) return;
    int64_t channel = 0;
    for (const int input : operation.inputs) {
      if (MayBeView(input) && support_[flow_.producer(input)].writes) {
        views_[input] = {operation.output, channel};
      }
      channel += DimensionsOf(model_.values[input]).image.channels;
    }
  }

  const Model& model_;
  const Dataflow flow_;
  std::vector<ViewSupport> support_;
  Views views_;
};

}  // namespace

bool SlicesChannels(const StridedCopy& copy, const ImageShape& input,
                    const ImageShape& output) {
  if (copy.axes.size() != 2) return false;
  const StridedCopy::Axis pixels = copy.axes[0];
  const StridedCopy::Axis channels = copy.axes[1];
  return input.height == output.height && input.width == output.width &&
         pixels.size == input.pixels() && pixels.stride == input.channels &&
         channels.size == output.channels && channels.stride == 1;
}

Views FindViews(const Model& model, std::span<const ViewSupport> support) {
  return ViewFinder(model, support).Run();
}

}  // namespace qconv
