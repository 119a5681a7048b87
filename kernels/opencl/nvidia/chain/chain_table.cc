#include "kernels/opencl/nvidia/chain/chain_table.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/opencl/nvidia/joined_layers.h"
#include "kernels/opencl/nvidia/source_builder.h"
#include "kernels/opencl/nvidia/sources.h"

namespace qconv::opencl::nvidia {
namespace {

// The conductor's lanes copy a stage at once.
static_assert(sizeof(Stage) <= size_t{32} * 16);

// The links that may run at the same time.
class Wave {
 public:
  bool Admits(const PlacedLink& link) const {
    return !used_.contains(link.buffers.back()) &&
           std::ranges::none_of(link.buffers, [&](int buffer) {
             return written_.contains(buffer);
           });
  }
  void Add(const PlacedLink& link) {
    used_.insert(link.buffers.begin(), link.buffers.end());
    written_.insert(link.buffers.back());
  }

 private:
  std::set<int> used_;
  std::set<int> written_;
};

std::vector<int> WithBuffersOf(const PlacedLink& link,
                               std::vector<int> buffers) {
  for (const int buffer : link.buffers) {
    if (std::ranges::count(buffers, buffer) == 0) buffers.push_back(buffer);
  }
  return buffers;
}

// Turns what counts from the link's own start into what the launch has.
Stage Relocated(Stage stage, const PlacedLink& link,
                std::span<const int> buffers) {
  for (Place* const place : {&stage.input, &stage.other, &stage.output}) {
    if (place->tensor == kConstantsTensor) {
      place->offset += static_cast<int>(link.constants);
    } else {
      place->tensor = static_cast<int>(
          std::ranges::find(buffers, link.buffers[place->tensor]) -
          buffers.begin());
    }
  }
  for (unsigned* const offset :
       {&stage.pieces, &stage.weights, &stage.tables, &stage.lookups})
    *offset += link.constants;
  return stage;
}

// Assignments of the flags that have one value in all the stages that use them.
std::string SharedFlags(std::span<const Stage> stages) {
  std::map<std::string_view, std::set<int>> values;
  for (const Stage& stage : stages) {
#define QCONV_NOTE(flag) values[#flag].insert(stage.flag)
    QCONV_NOTE(whole_quads);
    QCONV_NOTE(whole_pieces);
    QCONV_NOTE(input_sign_bias);
    QCONV_NOTE(terms.sign_bias);
    QCONV_NOTE(terms.fixed_point);
    QCONV_NOTE(terms.wide_range);
    QCONV_NOTE(terms.narrowed);
    QCONV_NOTE(has_first_table);
    QCONV_NOTE(has_pair);
    QCONV_NOTE(has_last_table);
    if (!stage.has_pair) continue;
    QCONV_NOTE(pair.formula);
    QCONV_NOTE(pair.own_is_b);
    QCONV_NOTE(pair.sign_bias);
    QCONV_NOTE(pair.narrowed);
#undef QCONV_NOTE
  }
  std::string code;
  for (const auto& [flag, seen] : values) {
    if (seen.size() == 1)
      absl::StrAppend(&code, "stage.", flag, " = ", *seen.begin(), "; ");
  }
  return code;
}

}  // namespace

bool RunsChains(const DeviceTraits& device) {
  return device.nvidia_compute_capability >= 80;
}

ProgramSource ChainSource(std::span<const Stage> conv_stages) {
  SourceBuilder source;
  source.DefineCode("SETTLE_FLAGS", SharedFlags(conv_stages));
  DefineFormulas(source);
  source.Define("TABLE_PITCH", kTileChannels);
  return source.Finish(
      {kTermsSource, kPtxSource, kRequantizeSource, kJoinedLayersSource,
       kChainStageSource, kChainConductorSource, kChainQuadsSource,
       kChainConvSource, kChainPoolsSource, kChainMeansSource, kChainSource});
}

ChainLaunch AppendChain(std::span<const PlacedLink> links, int groups,
                        std::vector<Stage>& stages) {
  ChainLaunch chain;
  const auto first = static_cast<int>(stages.size());
  chain.starts = {first};
  Wave wave;
  unsigned tickets = 0;
  unsigned awaited = 0;
  for (const PlacedLink& link : links) {
    const std::vector<int> buffers = WithBuffersOf(link, chain.buffers);
    // A link's own numbers for its tensors must not reach kConstantsTensor.
    if (std::max(buffers.size(), link.buffers.size()) > kMaxTensors ||
        stages.size() + link.stages.size() - first >= kMaxStages)
      break;
    chain.buffers = buffers;
    if (!wave.Admits(link)) {
      wave = {};
      awaited = tickets;
    }
    wave.Add(link);
    for (const Stage& own : link.stages) {
      Stage& stage = stages.emplace_back(Relocated(own, link, buffers));
      stage.awaited = awaited;
      stage.first_ticket = tickets;
      stage.end_ticket = tickets += own.end_ticket;
    }
    chain.starts.push_back(static_cast<int>(stages.size()));
  }
  Stage& end = stages.emplace_back();
  end.kind = kEndStage;
  end.end_ticket = std::numeric_limits<unsigned>::max();

  chain.launch = {
      .global = {std::min<size_t>(groups, tickets) * kChainItems, 1, 1},
      .local = {kChainItems, 1, 1},
      .scalars = {first, static_cast<int>(stages.size()) - first}};
  return chain;
}

}  // namespace qconv::opencl::nvidia
