#include "engine/model/model.h"

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "engine/graph/spec.h"
#include "engine/model/reference_run.h"
#include "engine/ops/conv/conv.h"
#include "engine/ops/elementwise/sign.h"
#include "engine/ops/movement/concatenate.h"
#include "engine/tensor/limits.h"
#include "engine/testing/test_specs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "kernels/layers/types.h"

namespace qconv::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

class ModelTest : public SpecTest {
 protected:
  absl::StatusOr<Model> Create() const { return Model::Create(spec_, {}); }
  absl::Status Check() const { return Create().status(); }
  ConvSpec& ConvOf(int node) {
    return std::get<ConvSpec>(spec_.nodes[node].layer);
  }

  // x -> a -> b, listed backwards. Each node sums its two channels.
  ModelSpec spec_ = {
      .inputs = {Named("x", Info({-1, 2, -1, -1}, Layout::kNchw))},
      .nodes = {Node("a", "b", Conv(2, 1, 2)), Node("x", "a", Conv(2, 1, 2))},
      .outputs = {"b"}};
};

TEST_F(ModelTest, RunsNodesInAnyOrderAndReturnsAnIntermediate) {
  spec_.outputs = {"b", "a"};
  const Model model = Create().value();
  EXPECT_THAT(model.output(0).shape, ElementsAre(-1, 2, -1, -1));
  const auto outputs =
      RunReference(model,
                   {Tensor(Info({1, 2, 1, 2}, Layout::kNchw), {1, 2, 10, 20})})
          .value();
  EXPECT_EQ(outputs[0].info.name, "b");
  EXPECT_THAT(outputs[0].info.quantization.scales, ElementsAre(1));
  EXPECT_THAT(outputs[0].info.quantization.zero_points, ElementsAre(0));
  EXPECT_THAT(outputs[0].data, ElementsAre(22, 44, 22, 44));
  EXPECT_THAT(outputs[1].data, ElementsAre(11, 22, 11, 22));
}

TEST_F(ModelTest, ANodeReadsAnOutputInPlace) {
  spec_.inputs = {Named("x", Info({-1, 1, 1, 2}))};
  spec_.outputs = {"a", "b"};
  const Model model = Create().value();
  EXPECT_THAT(model.operations, SizeIs(2));
  const auto outputs =
      RunReference(model, {Tensor(Info({2, 1, 1, 2}), {1, 2, 10, 20})}).value();
  EXPECT_THAT(outputs[0].data, ElementsAre(3, 3, 30, 30));
  EXPECT_THAT(outputs[1].data, ElementsAre(6, 6, 60, 60));
}

TEST_F(ModelTest, ChangesLayoutOnlyWhereBytesMove) {
  EXPECT_THAT(Create()->operations, SizeIs(4));
  ConvOf(0) = Conv(1, 1, 2);
  EXPECT_THAT(Create()->operations, SizeIs(3));
  spec_.inputs[0].shape = {-1, 2, 1, 1};
  EXPECT_THAT(Create()->operations, SizeIs(2));
  spec_.inputs[0].layout = Layout::kNc4hw4;
  ConvOf(0) = Conv(8, 1, 2);
  EXPECT_THAT(Create()->operations, SizeIs(3));
}

TEST_F(ModelTest, ChecksButDoesNotRunUnneededNodes) {
  spec_.outputs = {"a"};
  EXPECT_THAT(Create()->operations, SizeIs(3));
  EXPECT_EQ(Create()->node_count, 2);
  ConvOf(0).groups = -1;
  EXPECT_THAT(Check(), IsInvalid("node \"b\": conv.groups is -1"));
}

TEST_F(ModelTest, RefusesACycleEvenOfUnneededNodes) {
  spec_.nodes.push_back(Node("c", "c", Conv(2, 1, 2)));
  EXPECT_THAT(Check(), IsInvalid("node \"c\": inputs[0] is \"c\""));
  spec_.nodes[1].inputs = {"b"};
  EXPECT_THAT(Check(), IsInvalid("cycle"));
}

TEST_F(ModelTest, RefusesWrongNames) {
  const ModelSpec valid = spec_;
  spec_.nodes[0].inputs = {"no\nsuch"};
  EXPECT_THAT(Check(), IsInvalid("node \"b\": inputs[0] is \"no\\nsuch\""));
  spec_.nodes[0].name.clear();
  EXPECT_THAT(Check(), IsInvalid("node with output \"b\": "));
  spec_ = valid;
  spec_.nodes[1].output = "x";
  EXPECT_THAT(Check(), IsInvalid("node \"a\": output is \"x\""));
  spec_ = valid;
  spec_.nodes[1].name = "b";
  EXPECT_THAT(Check(), IsInvalid("duplicate"));
  spec_ = valid;
  spec_.outputs = {"x"};
  EXPECT_THAT(Check(), IsInvalid("model.outputs[0] is \"x\""));
  spec_.outputs = {"b", "b"};
  EXPECT_THAT(Check(), IsInvalid("model.outputs[1]"));
  spec_.outputs = {};
  EXPECT_THAT(Check(), IsInvalid("model.outputs is empty"));
  spec_ = valid;
  spec_.inputs[0].name.clear();
  EXPECT_THAT(Check(), IsInvalid("model.inputs[0].name is empty"));
  spec_ = valid;
  spec_.nodes[0].name.assign(kMaxNameBytes + 1, 'n');
  EXPECT_THAT(Check(), IsPastLimit("name"));
}

TEST_F(ModelTest, RefusesNodesThatDoNotFit) {
  ConvOf(1).output.data_type = DataType::kInt32;
  EXPECT_THAT(Check(), IsInvalid("node \"b\": input.data_type is INT32"));
  ConvOf(1) = Conv(3, 1, 2);
  EXPECT_THAT(Check(), IsInvalid("node \"b\": conv.weights.shape"));
  spec_.nodes[0].inputs = {"a", "x"};
  EXPECT_THAT(Check(), IsInvalid("number of inputs is 2"));
  spec_.nodes[0].layer = {};
  EXPECT_THAT(Check(), IsInvalid("node \"b\": layer is unset"));
}

TEST_F(ModelTest, ChecksSizesAsFarAsTheyAreFixed) {
  ConvOf(0) = Conv(2, 3, 2);
  spec_.inputs[0].shape = {-1, 2, -1, 5};
  EXPECT_THAT(Create()->output(0).shape, ElementsAre(-1, 2, -1, 3));
  spec_.inputs[0].shape = {-1, 2, -1, 2};
  EXPECT_THAT(Check(),
              IsInvalid("node \"b\": the dilated kernel's width is 3"));
  spec_.inputs[0].shape = {-1, 2, 1 << 20, 1 << 20};
  EXPECT_THAT(Check(), IsPastLimit("max_output_bytes"));
  spec_.inputs = {Named("x", Info({2, 3, 3, 2})),
                  Named("y", Info({3, 3, 3, 2}))};
  EXPECT_THAT(Check(), IsInvalid("model.inputs[1].shape"));
}

TEST_F(ModelTest, TakesTheLongestChain) {
  spec_.nodes.clear();
  spec_.inputs = {Named("0", Info({1, 1, 1, 1}))};
  for (int i = kMaxNodes; i > 0; --i) {
    spec_.nodes.push_back(
        Node(absl::StrCat(i - 1), absl::StrCat(i), Conv(1, 1, 1)));
  }
  spec_.outputs = {absl::StrCat(kMaxNodes)};
  EXPECT_THAT(RunReference(Create().value(), {Filled(Info({1, 1, 1, 1}), 9)})
                  ->front()
                  .data,
              ElementsAre(9));
  spec_.nodes.push_back(Node("0", "more", Conv(1, 1, 1)));
  EXPECT_THAT(Check(), IsPastLimit("max_node_count"));
}

TEST_F(ModelTest, BoundsTheStepsThatNodesAdd) {
  // Each of a node's 64 inputs needs a table.
  const ConcatenateSpec halving = {
      .axis = 1, .output = {.quantization = {{2}, {0}, std::nullopt}}};
  const auto add = [&] {
    const std::string name = absl::StrCat(spec_.nodes.size());
    spec_.nodes.push_back(
        {"", std::vector<std::string>(64, "x"), name, halving});
    spec_.outputs = {name};
  };
  spec_.nodes.clear();
  for (int i = 0; i < 256; ++i) add();
  EXPECT_EQ(Check(), absl::OkStatus());
  add();
  EXPECT_THAT(Check(), IsPastLimit("steps that prepare the inputs"));
}

TEST_F(ModelTest, RefusesBitsAsAnOutputInNc4hw4) {
  spec_.inputs[0].layout = Layout::kNc4hw4;
  spec_.nodes = {Node("x", "b", SignSpec{})};
  EXPECT_THAT(Check(), IsInvalid("node \"b\": output.data_type is BIT"));
}

}  // namespace
}  // namespace qconv::testing
