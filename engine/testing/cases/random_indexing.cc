#include "engine/testing/cases/random_indexing.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "engine/ops/operators.h"
#include "engine/tensor/errors.h"
#include "engine/testing/cases/case_generator.h"

namespace qconv::testing {
namespace {

class IndexingGenerator : public CaseGenerator {
 public:
  IndexingGenerator(std::mt19937& rng, const ConvDraw& draw)
      : CaseGenerator(rng, draw) {}

  RandomCase DrawGather() && {
    std::vector<int64_t> shape(Between(2, 5));
    for (int64_t& size : shape) size = Between(1, 5);
    const int rank = static_cast<int>(shape.size());
    const bool channels = rank == 4 && OneIn(2);
    input_ = DrawTensor(PickMovable(), shape,
                        channels ? PickLayout() : Layout::kNhwc);
    GatherSpec layer = {.axis = channels ? ChannelAxis(input_.info)
                                         : Between(1, rank - 1)};
    const bool constant = OneIn(2);
    std::vector<int64_t> places = {constant ? 1 : shape[0]};
    if (channels || OneIn(2)) places.push_back(Between(1, OneIn(8) ? 600 : 9));
    if (!channels && OneIn(2)) places.push_back(Between(1, 3));
    places.push_back(channels ? 1 : Between(1, rank - layer.axis));
    const TensorView indices = DrawIndices(places);
    const std::string description =
        absl::StrCat("gather on ", layer.axis, " by ", Text(places));
    if (!constant) return FinishFixed(layer, description, indices);
    layer.indices = indices;
    return channels ? Finish(layer, description)
                    : FinishFixed(layer, description);
  }

  RandomCase DrawRearrange() && {
    const Layout layout = PickLayout();
    const int channel_axis = layout == Layout::kNhwc ? 2 : 0;
    RearrangeSpec layer;
    layer.joins.resize(Between(2, 3));
    if (layer.joins.size() == 3)
      layer.layout = Pick({Layout::kNhwc, Layout::kNchw});
    const int joins = static_cast<int>(layer.joins.size());
    const int first_side = layer.layout == Layout::kNchw ? 1 : 0;
    std::vector<int64_t> shape = {Between(1, 3)};
    for (int axis = 0, factor = 0; axis < 3; ++axis) {
      std::vector<int64_t>& sizes =
          layer.splits.emplace_back(Between(1, axis == 0 ? 3 : 2));
      const int rest = Between(0, static_cast<int>(sizes.size()));
      shape.push_back(1);
      for (int i = 0; i < std::ssize(sizes); ++i) {
        sizes[i] = Pick({1, 2, 3, 4, 8});
        shape.back() *= sizes[i];
        if (i == rest) sizes[i] = -1;
        // What may be open must not join the channels.
        const bool open = i == rest && axis != channel_axis;
        std::vector<int32_t>& join =
            layer.joins[open ? first_side + Between(0, joins - 2)
                             : Between(0, joins - 1)];
        join.insert(join.begin() + Between(0, static_cast<int>(join.size())),
                    factor++);
      }
    }
    input_ = DrawTensor(PickMovable(), shape, layout);
    std::string description = "rearrange";
    for (const auto& sizes : layer.splits)
      absl::StrAppend(&description, " split ", Text(sizes));
    for (const auto& factors : layer.joins)
      absl::StrAppend(&description, " join ", Text(factors));
    return OneIn(4) ? FinishFixed(layer, description)
                    : Finish(layer, description);
  }

  RandomCase DrawOpenSlice() && {
    std::vector<int64_t> shape = {Between(1, 3)};
    SliceSpec layer;
    for (int axis = 1; axis < 4; ++axis) {
      const int size = Between(1, 20);
      const int step = Pick({1, 1, 1, 2, 3, -1, -2});
      const int start = Between(0, size - 1);
      const int end =
          step > 0 ? Between(start + 1, size + 2) : Between(-1, start - 1);
      shape.push_back(size);
      layer.steps.push_back(step);
      layer.starts.push_back(OneIn(3) ? start - size : start);
      layer.ends.push_back(end < 0 || (end < size && OneIn(2)) ? end - size
                                                               : end);
    }
    input_ = DrawTensor(PickMovable(), shape, PickLayout());
    return Finish(layer,
                  absl::StrCat("slice ", Text(layer.starts), " to ",
                               Text(layer.ends), " by ", Text(layer.steps)));
  }

  RandomCase DrawDetectBoxes() && {
    const int batch = Between(1, 3);
    const int anchors = draw_.width.value_or(Between(1, OneIn(4) ? 600 : 40));
    const int classes = Between(1, 12);
    const auto type = [&] {
      return OneIn(3) ? DataType::kFloat32 : Pick8Bit();
    };
    input_ = DrawTensor(type(), {batch, anchors, Between(4, 6)});
    TensorView scores = DrawTensor(type(), {batch, anchors, classes});
    for (TensorView* tensor : {&input_, &scores}) {
      if (OneIn(4)) AddSpecialFloats(*tensor, 30);
    }
    DetectBoxesSpec layer = {
        .divisors = {10, 8, 5, 4},
        .background_classes = Between(0, std::min(classes - 1, 2)),
        .min_score = Pick({-10.F, 0.F, 2.F, 3.9F}),
        .max_overlap = Pick({0.F, 0.1F, 0.5F, 1.F}),
        .max_detections = Between(1, OneIn(8) ? 300 : 12),
        .max_per_class = OneIn(2) ? 0 : Between(1, 6)};
    for (int i = 0; i < 4 * anchors; ++i)
      layer.anchors.push_back(static_cast<float>(Between(0, 8)) / 8);
    return FinishFixed(
        layer,
        absl::StrCat("detect_boxes: ", layer.max_detections, " from ",
                     layer.min_score, ", ", layer.max_per_class, " a class"),
        scores);
  }

 private:
  DataType PickMovable() {
    return Pick({DataType::kInt8, DataType::kUint8, DataType::kFloat16,
                 DataType::kFloat32, DataType::kInt64});
  }

  // Some are negative, and some outside any axis.
  TensorView DrawIndices(const std::vector<int64_t>& shape) {
    TensorView indices =
        DrawTensor(Pick({DataType::kInt32, DataType::kInt64}), shape);
    const int bytes = ElementBytes(indices.info.data_type);
    std::vector<uint8_t>& data = Allocate(indices);
    for (int64_t at = 0; at < std::ssize(data); at += bytes) {
      const int64_t index = OneIn(20)
                                ? Pick({INT64_MIN, INT64_MAX, int64_t{1} << 31})
                                : Between(-3, 4);
      std::memcpy(&data[at], &index, bytes);
    }
    return indices;
  }
};

}  // namespace

RandomCase RandomGather(std::mt19937& rng, const ConvDraw& draw) {
  return IndexingGenerator(rng, draw).DrawGather();
}

RandomCase RandomRearrange(std::mt19937& rng, const ConvDraw& draw) {
  return IndexingGenerator(rng, draw).DrawRearrange();
}

RandomCase RandomOpenSlice(std::mt19937& rng, const ConvDraw& draw) {
  return IndexingGenerator(rng, draw).DrawOpenSlice();
}

RandomCase RandomDetectBoxes(std::mt19937& rng, const ConvDraw& draw) {
  return IndexingGenerator(rng, draw).DrawDetectBoxes();
}

}  // namespace qconv::testing
