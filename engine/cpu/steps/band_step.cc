#include "engine/cpu/steps/band_step.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <iterator>
#include <numeric>
#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "base/integers.h"
#include "engine/cpu/image_buffers.h"
#include "engine/model/plan.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {
namespace {

using Stages = std::span<const std::unique_ptr<ConvStep>>;

constexpr size_t kMaxStages = 3;
// The weights of all the stages and the bands between them share the level 2
// cache, of 1 MiB on Zen 5.
constexpr int64_t kMaxWeightBytes = 128 << 10;
constexpr int64_t kBandBytes = 128 << 10;
// A smaller tensor stays in that cache anyway.
constexpr int64_t kMinInnerBytes = 256 << 10;

const Geometry& GeometryOf(const ConvStep& stage, const Plan& plan) {
  return plan.geometries[stage.run().first];
}

int64_t RowBytes(const ConvStep& stage, const Plan& plan) {
  return GeometryOf(stage, plan).output.width *
         stage.conv().packed().OutputPixelBytes();
}

// For each stage, the most rows of its output that `rows` of the last one's
// need.
absl::InlinedVector<int64_t, kMaxStages> RowsNeeded(Stages stages,
                                                    int64_t rows) {
  absl::InlinedVector<int64_t, kMaxStages> needed(stages.size(), rows);
  for (size_t i = stages.size() - 1; i > 0; --i) {
    const WindowAxis& y = stages[i]->conv().packed().shape.y;
    needed[i - 1] = (needed[i] - 1) * y.stride + y.span();
  }
  return needed;
}

// The memory for the inner tensors of a band of `rows`.
int64_t InnerBytes(Stages stages, const Plan& plan, int64_t rows) {
  const auto needed = RowsNeeded(stages, rows);
  int64_t bytes = 0;
  for (size_t i = 0; i + 1 < stages.size(); ++i) {
    bytes = SaturatingSum(
        bytes, SaturatingProduct({needed[i], RowBytes(*stages[i], plan)}));
  }
  return bytes;
}

// Whether the rows that neighbouring threads both compute are few.
bool SplitsWell(Stages stages, const Offer& offer) {
  if (offer.threads == 1) return true;
  const int64_t rows =
      GeometryOf(*stages.back(), offer.plan).output.height / offer.threads;
  const int64_t own =
      GeometryOf(*stages.front(), offer.plan).output.height / offer.threads;
  return rows >= 4 && RowsNeeded(stages, rows).front() * 8 <= own * 9;
}

}  // namespace

std::unique_ptr<BandStep> BandStep::Claim(const Offer& offer, int first) {
  std::vector<std::unique_ptr<ConvStep>> stages;
  int64_t weight_bytes = 0;
  for (int next = first; stages.size() < kMaxStages;) {
    std::unique_ptr<ConvStep> stage = ConvStep::Claim(offer, next);
    if (stage == nullptr ||
        !stage->conv().RunsRows(GeometryOf(*stage, offer.plan)))
      break;
    weight_bytes += stage->conv().packed().weight_bytes;
    if (weight_bytes > kMaxWeightBytes) break;
    next = stage->run().end();
    const int64_t output_bytes =
        offer.plan.image_bytes[offer.model.operations[next - 1].output];
    stages.push_back(std::move(stage));
    if (!offer.ContinuesAt(next) || output_bytes < kMinInnerBytes) break;
  }
  while (stages.size() > 1 &&
         (InnerBytes(stages, offer.plan, 1) > 2 * kBandBytes ||
          !SplitsWell(stages, offer))) {
    stages.pop_back();
  }
  if (stages.size() < 2) return nullptr;
  const int64_t height = GeometryOf(*stages.back(), offer.plan).output.height;
  int64_t rows = 1;
  while (rows < height &&
         InnerBytes(stages, offer.plan, rows + 1) <= kBandBytes)
    ++rows;
  // Whole squares of Winograd's form.
  if (rows > 4 && rows < height) rows -= rows % 4;
  return std::make_unique<BandStep>(std::move(stages), rows);
}

BandStep::BandStep(std::vector<std::unique_ptr<ConvStep>> stages,
                   int64_t band_rows)
    : Step({stages.front()->run().first,
            stages.back()->run().end() - stages.front()->run().first}),
      stages_(std::move(stages)),
      band_rows_(band_rows) {}

void BandStep::Run(const Frame& frame, Team team) const {
  const Interval rows = RowsOf(
      team.stripe(), GeometryOf(*stages_.back(), frame.plan).output.height);
  const int64_t images = std::ssize(frame.images);
  const int64_t parts = std::min<int64_t>(
      team.size() / std::gcd<int64_t>(team.size(), images), rows.size());
  team.Run(images * parts, [&](int64_t index, Scratch& scratch) {
    const auto [first, end] = PartOf(rows.size(), parts, index % parts);
    RunPart(frame, frame.images[index / parts],
            {rows.first + first, rows.first + end}, scratch);
  });
}

void BandStep::RunPart(const Frame& frame, const Image& image, Interval rows,
                       Scratch& scratch) const {
  // The rows of an inner tensor that are in memory.
  struct Band {
    OutputPixels pixels;
    int64_t row_bytes = 0;
    Interval rows = {};
  };
  const size_t last = stages_.size() - 1;
  const auto capacities = RowsNeeded(stages_, band_rows_);
  uint8_t* memory = scratch.bands.Reserve(
      InnerBytes(stages_, frame.plan, band_rows_) + kMaxStages * 64);
  absl::InlinedVector<Band, kMaxStages> bands;
  for (size_t i = 0; i < last; ++i) {
    bands.push_back({{memory, stages_[i]->conv().packed().OutputPixelBytes()},
                     RowBytes(*stages_[i], frame.plan)});
    memory += RoundUp(capacities[i] * bands[i].row_bytes, 64);
  }
  const InputPixels input =
      frame.Source(frame.model.operations[run().first].inputs[0], image);
  const OutputPixels output =
      frame.Destination(frame.model.operations[run().last()].output, image);

  for (int64_t row = rows.first; row < rows.end; row += band_rows_) {
    // From the last stage back: what each has yet to compute. The rows that the
    // band before also needed move to the front of their memory.
    std::array<Interval, kMaxStages> missing = {};
    missing[last] = rows.Intersect({row, row + band_rows_});
    for (size_t i = last; i > 0 && missing[i].size() > 0; --i) {
      const Interval needed = stages_[i]->conv().InputRows(
          GeometryOf(*stages_[i], frame.plan), missing[i]);
      Band& band = bands[i - 1];
      const int64_t kept = std::max<int64_t>(band.rows.end - needed.first, 0);
      if (kept > 0) {
        std::memmove(band.pixels.data,
                     band.pixels.data +
                         (needed.first - band.rows.first) * band.row_bytes,
                     kept * band.row_bytes);
      }
      band.rows = needed;
      missing[i - 1] = {needed.first + kept, needed.end};
    }
    for (size_t i = 0; i <= last; ++i) {
      if (missing[i].size() <= 0) continue;
      const Geometry& geometry = GeometryOf(*stages_[i], frame.plan);
      const InputPixels source =
          i == 0
              ? input.From(
                    stages_[i]->conv().InputRows(geometry, missing[i]).first *
                    geometry.input.width)
              : InputPixels{bands[i - 1].pixels.data,
                            bands[i - 1].pixels.stride};
      const OutputPixels target =
          i == last
              ? output.From(missing[i].first * geometry.output.width)
              : bands[i].pixels.From((missing[i].first - bands[i].rows.first) *
                                     geometry.output.width);
      stages_[i]->RunRows(frame, image, missing[i], source, target,
                          Team(scratch));
    }
  }
}

}  // namespace qconv::cpu
