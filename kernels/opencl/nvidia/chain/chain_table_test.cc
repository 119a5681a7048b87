#include "kernels/opencl/nvidia/chain/chain_table.h"

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/opencl/nvidia/chain/stage.h"

namespace qconv::opencl::nvidia {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// One stage of ten tickets, which reads all of `buffers` but the last.
PlacedLink LinkOn(std::vector<int> buffers) {
  Stage stage = {};
  stage.kind = kCopyStage;
  stage.end_ticket = 10;
  stage.output.tensor = static_cast<int>(buffers.size()) - 1;
  return {{stage}, std::move(buffers)};
}

std::vector<unsigned> Awaited(const std::vector<PlacedLink>& links) {
  std::vector<Stage> stages;
  AppendChain(links, 132, stages);
  std::vector<unsigned> awaited(links.size());
  for (size_t i = 0; i < links.size(); ++i) awaited[i] = stages[i].awaited;
  return awaited;
}

TEST(ChainTableTest, ALinkWaitsOnlyWhereABufferIsWritten) {
  EXPECT_THAT(Awaited({LinkOn({0, 1}), LinkOn({0, 2}), LinkOn({1, 2, 3})}),
              ElementsAre(0, 0, 20));
  // It would overwrite what the first reads, or what the first writes.
  EXPECT_THAT(Awaited({LinkOn({0, 1}), LinkOn({2, 0})}), ElementsAre(0, 10));
  EXPECT_THAT(Awaited({LinkOn({0, 1}), LinkOn({2, 1})}), ElementsAre(0, 10));
}

TEST(ChainTableTest, ALaunchEndsWhenItsArgumentsOrItsStagesRunOut) {
  std::vector<PlacedLink> links;
  links.reserve(40);
  for (int i = 0; i < 40; ++i) links.push_back(LinkOn({i + 7, i + 8}));
  std::vector<Stage> stages;
  const ChainLaunch first = AppendChain(links, 132, stages);
  EXPECT_EQ(first.buffers.size(), kMaxTensors);
  EXPECT_EQ(first.starts.size(), kMaxTensors);
  EXPECT_EQ(first.buffers[stages[3].output.tensor], 11);
  EXPECT_EQ(stages.back().kind, kEndStage);

  links.assign(1000, LinkOn({0, 1}));
  const ChainLaunch second = AppendChain(links, 132, stages);
  EXPECT_THAT(second.launch.scalars, ElementsAre(kMaxTensors, kMaxStages));
  EXPECT_EQ(stages[second.starts.front()].first_ticket, 0);
}

TEST(ChainTableTest, TheSourceFixesOnlyTheFlagsThatAllStagesShare) {
  std::vector<Stage> stages(3);
  stages[0].terms.narrowed = 1;
  stages[1].has_pair = 1;
  stages[1].pair.formula = 2;
  const std::string text = ChainSource(stages).text;
  EXPECT_THAT(text, HasSubstr("stage.terms.fixed_point = 0;"));
  EXPECT_THAT(text, HasSubstr("stage.pair.formula = 2;"));
  EXPECT_THAT(text, Not(HasSubstr("stage.terms.narrowed =")));
  EXPECT_THAT(text, Not(HasSubstr("stage.has_pair =")));
}

}  // namespace
}  // namespace qconv::opencl::nvidia
