#include "client/load/workload.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "proto/convert/convert.h"
#include "qconv/tensor.h"

namespace qconv::load {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

absl::StatusOr<Workload> BuiltIn(const std::string& name,
                                 const InputOptions& options) {
  Random random(1);
  return Workload::Create(BuiltInModels(name, random), options, random);
}

TEST(WorkloadTest, EveryBuiltInOneIsValid) {
  for (const std::string& name : BuiltInNames()) {
    EXPECT_EQ(BuiltIn(name, {.samples = 1}).status(), absl::OkStatus()) << name;
  }
}

TEST(WorkloadTest, ARoundOfRequestsHasTheOperationsOfTheNetwork) {
  double expected = 0;
  for (const LayerShape& layer : BuiltInLayers()) {
    if (layer.network != "mobilenet_v2") continue;
    expected += 2 * layer.count * layer.operations();
  }
  const Workload workload =
      BuiltIn("mobilenet_v2", {.batch = 2, .samples = 1}).value();
  double operations = 0;
  for (int i = 0; i < std::ssize(workload.order); ++i) {
    operations += workload.At(1000 + i).operations;
  }
  EXPECT_EQ(operations, expected);
}

TEST(WorkloadTest, VariedShapesSpanHalfToAllOfTheSize) {
  const Workload workload =
      BuiltIn("small", {.samples = 200, .vary_shapes = true}).value();
  std::set<std::pair<int64_t, int64_t>> sizes;
  for (const Sample& sample : workload.samples) {
    sizes.emplace(sample.inputs[0].shape(1), sample.inputs[0].shape(2));
  }
  EXPECT_GT(sizes.size(), 60);
  EXPECT_EQ(sizes.begin()->first, 8);
  EXPECT_EQ(sizes.rbegin()->first, 16);
}

TEST(WorkloadTest, VerificationSeesOneBitAndAnotherSamplesReply) {
  for (const std::string name : {"small", "small_binary"}) {
    const Workload workload = BuiltIn(name, {.verify = true}).value();
    const Sample& sample = workload.samples[0];
    const auto& [info, data] = sample.expected[0];
    // Saturated outputs would hide faults.
    EXPECT_LT(std::ranges::count(data, 255), std::ssize(data) / 20);
    Tensors outputs;
    ToProto(info, outputs.Add());
    outputs[0].mutable_data()->assign(data.begin(), data.end());
    EXPECT_EQ(sample.Verify(outputs), absl::OkStatus());
    EXPECT_FALSE(workload.samples[1].Verify(outputs).ok());
    EXPECT_FALSE(sample.Verify({}).ok());
    (*outputs[0].mutable_data())[9] ^= 1;
    EXPECT_THAT(sample.Verify(outputs).message(), HasSubstr("byte 9 of"));
  }
}

absl::StatusOr<Workload> VerifiedFloats(const std::string& nodes) {
  WeightedModel source;
  CHECK(google::protobuf::TextFormat::ParseFromString(
      R"(inputs { name: "x" data_type: DATA_TYPE_FLOAT32 shape: [-1, 50] }
         outputs: "y")" +
          nodes,
      &source.model));
  Random random(1);
  return Workload::Create({source}, {.batch = 3, .verify = true}, random);
}

TEST(WorkloadTest, OnlyInexactFunctionsMayDifferInTheirLastBit) {
  for (const auto& [function, is_exact] :
       {std::pair("activation: ACTIVATION_SIGMOID", false),
        {"function: FUNCTION_EXP", false},
        {"function: FUNCTION_ERF", false},
        {"function: FUNCTION_LOGISTIC", true}}) {
    const Workload workload =
        VerifiedFloats(
            absl::StrCat(R"(nodes { inputs: "x" output: "a" activate { )",
                         function, R"( } }
            nodes { inputs: ["a", "x"] output: "y" concatenate { axis: 1 } })"))
            .value();
    const Sample& sample = workload.samples.back();
    const auto& [info, data] = sample.expected[0];
    Tensors outputs;
    ToProto(info, outputs.Add());
    std::string& bytes = *outputs[0].mutable_data();
    bytes.assign(data.begin(), data.end());
    bytes[0] ^= 1;
    EXPECT_EQ(sample.Verify(outputs).ok(), !is_exact) << function;
    bytes[2] ^= 64;
    EXPECT_FALSE(sample.Verify(outputs).ok()) << function;
  }
}

TEST(WorkloadTest, RefusesToVerifyWhatComputesOnFromAnInexactResult) {
  EXPECT_THAT(VerifiedFloats(R"(
      nodes { inputs: "x" output: "a" activate { function: FUNCTION_EXP } }
      nodes { inputs: "a" output: "y" arg_max { axis: 1 } })")
                  .status()
                  .message(),
              HasSubstr("\"y\": it reads the result"));
}

TEST(WorkloadTest, RealBitsAreCutBetweenImagesWithinAByte) {
  Random random(1);
  const LayerShape layer = {"", 1, 1, 3, 1, 1, 1};
  InputOptions options;
  options.real = {PackBits(std::vector{1, 0, 0, 0, 1, 0, 0, 1, 1}, {3, 1, 1, 3},
                           v1::LAYOUT_NHWC)
                      .value()};
  const Workload workload =
      Workload::Create({RandomLayer(layer, true, random).value()}, options,
                       random)
          .value();
  ASSERT_EQ(workload.samples.size(), 3);
  EXPECT_THAT(UnpackBits(workload.samples[2].inputs[0]).value(),
              ElementsAre(-1, 1, 1));
}

TEST(WorkloadTest, RefusesWhatWouldNotFitInMemory) {
  Random random(1);
  EXPECT_THAT(RandomLayer({"", 1, 1, 1 << 20, 1 << 20, 1, 1}, false, random)
                  .status()
                  .message(),
              HasSubstr("weights"));
  EXPECT_THAT(BuiltIn("resnet50", {.batch = 1 << 16}).status().message(),
              HasSubstr("2 GiB"));
}

}  // namespace
}  // namespace qconv::load
