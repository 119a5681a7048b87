#include "kernels/opencl/nvidia/chain/link.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "base/integers.h"
#include "kernels/opencl/nvidia/chain/link_kinds.h"
#include "kernels/opencl/nvidia/source_builder.h"

namespace qconv::opencl::nvidia {
namespace {

// From the last store of a stage to the first load of the next.
constexpr double kWaitMicroseconds = 1.1;
// A load from the level 2 cache, and the work on what it brings.
constexpr double kLoadMicroseconds = 0.5;
// A work group's time for one step of one tile, and for finishing one tile.
constexpr double kStepMicroseconds = 0.02;
constexpr double kFinishMicroseconds = 0.04;
constexpr double kSplitMicroseconds = 0.1;
// A float sum's time for each term.
constexpr double kAddMicroseconds = 0.003;
// A launch, with a small layer in it.
constexpr double kLaunchMicroseconds = 7;

// Fewer quads are not worth a ticket.
constexpr int64_t kLeastTicketQuads = 128;

double TicketMicroseconds(const Stage& stage) {
  if (stage.kind == kConvStage) {
    return kLoadMicroseconds *
               static_cast<double>(1 + CeilDiv(stage.warp_steps, kHeldSteps)) +
           stage.ticket_items *
               (kStepMicroseconds * stage.steps + kFinishMicroseconds) +
           (stage.split.value > 1 ? kSplitMicroseconds : 0);
  }
  // As pools.cl's loops have them in flight.
  int64_t loads = CeilDiv(stage.ticket_items, kWorkers);
  if (stage.gathers != 0) loads *= 3;
  if (stage.kind == kMaxStage)
    loads *= CeilDiv(stage.taps_y, 3) * CeilDiv(stage.taps_x, 3);
  if (stage.kind > kMaxStage)
    loads = CeilDiv(int64_t{stage.height} * stage.width, kWorkers);
  if (stage.kind == kOrderedMeanStage)
    return 2 * kLoadMicroseconds +
           kAddMicroseconds * stage.height * stage.width;
  return kLoadMicroseconds * static_cast<double>(1 + loads);
}

}  // namespace

std::unique_ptr<Link> Link::Create(const Layer& layer,
                                   std::span<const Follower> followers) {
  if (const auto* conv = std::get_if<Int8Conv>(&layer)) {
    const auto joined = JoinedLayers::Claim(followers, /*takes_pair=*/true);
    return joined.count() == std::ssize(followers) ? LinkOf(*conv, joined)
                                                   : nullptr;
  }
  if (const auto* dequantize = std::get_if<Dequantize>(&layer)) {
    const auto norm = BatchNorm::Match(*dequantize, SoleReaders(followers));
    if (norm && norm->followers == std::ssize(followers)) return LinkOf(*norm);
  }
  if (!followers.empty()) return nullptr;
  return std::visit(
      [](const auto& kind) -> std::unique_ptr<Link> {
        if constexpr (requires { LinkOf(kind); }) return LinkOf(kind);
        return nullptr;
      },
      layer);
}

Stage StageOf(StageKind kind, const Geometry& geometry, int64_t batch,
              int output_tensor) {
  Stage stage = {};
  stage.kind = kind;
  stage.input = PlaceOf(0, geometry.input);
  stage.output = PlaceOf(output_tensor, geometry.output);
  stage.channels = static_cast<int>(geometry.output.channels);
  stage.whole_quads = stage.channels % 4 == 0;
  stage.pixels = batch * geometry.output.pixels();
  stage.image_pixels = DivideBy(geometry.output.pixels());
  stage.output_width = DivideBy(geometry.output.width);
  stage.height = static_cast<int>(geometry.input.height);
  stage.width = static_cast<int>(geometry.input.width);
  stage.pad_top = geometry.pad_top;
  stage.pad_left = geometry.pad_left;
  return stage;
}

void Join(const JoinedLayers& joined, Stage& stage) {
  stage.has_first_table = joined.first_table != nullptr;
  stage.has_pair = joined.pair.has_value();
  stage.has_last_table = joined.last_table != nullptr;
  stage.pair = joined.pair.value_or(PairTerms{});
}

void SetItems(int64_t inner, int64_t outer, int64_t ticket_items,
              Stage& stage) {
  stage.inner_items = DivideBy(inner);
  stage.items = inner * outer;
  stage.ticket_items = ticket_items;
  stage.end_ticket = CeilDiv(inner * outer, ticket_items);
}

Stage RowCopy(int64_t rows, int64_t bytes, int64_t batch) {
  const ImageShape image = {1, rows, bytes};
  return StageOf(kCopyStage, {image, image}, batch, 1);
}

Stage SpreadQuads(Stage stage, int groups) {
  for (const Place& place : {stage.input, stage.other, stage.output}) {
    if ((place.offset | place.image_stride | place.pixel_stride) % 4 != 0)
      stage.whole_quads = 0;
  }
  const int64_t pixel_quads = CeilDiv(stage.channels, 4);
  const int64_t share = CeilDiv(pixel_quads * stage.pixels, groups);
  SetItems(pixel_quads, stage.pixels,
           std::max(RoundUp(share, 32), kLeastTicketQuads), stage);
  return stage;
}

void AppendConstant(std::span<const uint8_t> bytes,
                    std::vector<uint8_t>& constants) {
  constants.insert(constants.end(), bytes.begin(), bytes.end());
  constants.resize(RoundUp(std::ssize(constants), 256));
}

double MicrosecondsOf(std::span<const Stage> stages, int groups) {
  double longest = 0;
  int64_t tickets = 0;
  for (const Stage& stage : stages) {
    longest = std::max(longest, TicketMicroseconds(stage));
    tickets += stage.end_ticket;
  }
  // The first weights arrive during the wait.
  return kWaitMicroseconds - kLoadMicroseconds +
         longest * static_cast<double>(CeilDiv(tickets, groups));
}

bool BeatsALaunch(std::span<const Stage> stages, int groups) {
  // In a kernel of its own, a mean of a large image has too few work items.
  const Stage& first = stages.front();
  if (first.kind > kMaxStage &&
      CeilDiv(first.end_ticket, groups) <= 1 + first.height * first.width / 200)
    return true;
  return MicrosecondsOf(stages, groups) <= kLaunchMicroseconds;
}

}  // namespace qconv::opencl::nvidia
