// The layers that only move bytes, as Links.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/integers.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/positions.h"
#include "kernels/opencl/nvidia/chain/link_kinds.h"
#include "kernels/opencl/nvidia/chain/plain_link.h"
#include "kernels/opencl/nvidia/source_builder.h"

namespace qconv::opencl::nvidia {
namespace {

bool CopiesRuns(const StridedCopy& layer) {
  return layer.axes.empty() ||
         (layer.axes.size() <= 2 && layer.axes.back().stride == 1);
}

// A copy of `rows` of `bytes`, which a caller may yet have gathered.
Stage RowsOf(const StridedCopy& layer, StridedCopy::Axis rows, int64_t bytes,
             const Geometry& geometry, int64_t batch) {
  const int64_t element = ElementBytes(layer.type);
  Stage stage = RowCopy(rows.size, bytes, batch);
  stage.input.offset = static_cast<int>(layer.first_element * element);
  stage.input.image_stride =
      static_cast<int>(ImageBytes(layer.type, geometry.input));
  stage.input.pixel_stride = static_cast<int>(rows.stride * element);
  return stage;
}

// For a layer that CopiesRuns.
std::vector<Stage> StagesOf(const StridedCopy& layer, const Geometry& geometry,
                            int64_t batch, int groups) {
  const int64_t input_bytes = ImageBytes(layer.type, geometry.input);
  if (layer.axes.empty() && layer.first_element == 0 &&
      input_bytes == ImageBytes(layer.type, geometry.output)) {
    return {SpreadQuads(RowCopy(1, input_bytes, batch), groups)};
  }
  if (layer.axes.empty() || layer.axes.front().stride < 0) return {};
  const StridedCopy::Axis rows =
      layer.axes.size() == 2 ? layer.axes.front() : StridedCopy::Axis{1, 0};
  return {SpreadQuads(
      RowsOf(layer, rows, layer.axes.back().size * ElementBytes(layer.type),
             geometry, batch),
      groups)};
}

std::vector<Stage> StagesOf(const Concatenation& layer,
                            const Geometry& geometry, int64_t batch,
                            int groups) {
  std::vector<ImageShape> inputs = geometry.other_inputs;
  inputs.insert(inputs.begin(), geometry.input);
  const int64_t rows = layer.Rows(geometry.output);
  const int64_t row_bytes = ImageBytes(layer.type, geometry.output) / rows;
  Place output = PlaceOf(layer.input_count, {1, rows, row_bytes});
  std::vector<Stage> stages;
  for (const ImageShape& input : inputs) {
    Stage stage = RowCopy(rows, ImageBytes(layer.type, input) / rows, batch);
    stage.input.tensor = static_cast<int>(stages.size());
    stage.output = output;
    output.offset += stage.channels;
    stages.push_back(SpreadQuads(
        stage, static_cast<int>(std::max<int64_t>(
                   int64_t{groups} * stage.channels / row_bytes, 1))));
  }
  return stages;
}

std::vector<Stage> StagesOf(const Relayout& /*layer*/, const Geometry& geometry,
                            int64_t batch, int groups) {
  Stage stage = StageOf(kCopyStage, geometry, batch, 1);
  stage.plane_bytes = static_cast<int>(geometry.input.pixels());
  stage.input.pixel_stride = 1;
  return {SpreadQuads(stage, groups)};
}

// A copy with a table of where each byte along its inner axes is read.
class GatherLink : public Link {
 public:
  static bool Takes(const StridedCopy& layer) {
    constexpr int64_t kMaxRowBytes = 16 << 10;
    return layer.axes.size() > 1 && layer.axes.front().stride >= 0 &&
           GatherLink(layer).row_bytes() <= kMaxRowBytes;
  }

  explicit GatherLink(const StridedCopy& layer)
      : layer_(layer), inner_(std::span(layer.axes).subspan(1)) {}

  int64_t constant_bytes() const override {
    return RoundUp(row_bytes(), 4) * 4;
  }
  std::vector<uint8_t> Constants() const override {
    std::vector<uint8_t> constants;
    AppendConstant(BytesOf(ByteOffsets(inner_, ElementBytes(layer_.type))),
                   constants);
    return constants;
  }

  std::vector<Stage> Stages(const Geometry& geometry, int64_t batch,
                            int groups) const override {
    Stage stage =
        RowsOf(layer_, layer_.axes.front(), row_bytes(), geometry, batch);
    stage.gathers = 1;
    stage = SpreadQuads(stage, groups);
    // Only the output is accessed in quads.
    stage.whole_quads = row_bytes() % 4 == 0;
    return {stage};
  }

 private:
  int64_t row_bytes() const {
    return CountOfPositions(inner_) * ElementBytes(layer_.type);
  }

  const StridedCopy& layer_;
  const std::span<const StridedCopy::Axis> inner_;
};

}  // namespace

std::unique_ptr<Link> LinkOf(const Relayout& layer) {
  return PlainLinkIf(layer.direction == Relayout::Direction::kFromClient &&
                         layer.layout == Layout::kNchw && Is8Bit(layer.type) &&
                         layer.channels <= 4,
                     layer, StagesOf);
}

std::unique_ptr<Link> LinkOf(const StridedCopy& layer) {
  if (CopiesRuns(layer))
    return PlainLinkIf(layer.type != DataType::kBit, layer, StagesOf);
  return GatherLink::Takes(layer) ? std::make_unique<GatherLink>(layer)
                                  : nullptr;
}

std::unique_ptr<Link> LinkOf(const Concatenation& layer) {
  return PlainLinkIf(layer.type != DataType::kBit, layer, StagesOf);
}

}  // namespace qconv::opencl::nvidia
