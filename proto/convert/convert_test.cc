#include "proto/convert/convert.h"

#include <map>
#include <string>
#include <variant>

#include "absl/strings/match.h"
#include "base/status_macros.h"
#include "engine/model/model.h"
#include "engine/model/reference_run.h"
#include "engine/tensor/errors.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "kernels/layers/types.h"
#include "tests/support/vectors.h"

namespace qconv::testing {
namespace {

v1::Model TwoNodes() {
  v1::Model model;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
      R"pb(
        inputs {
          name: "x"
          data_type: DATA_TYPE_UINT8
          shape: [ -1, 2, 3, 4 ]
          layout: LAYOUT_NCHW
          quantization { scales: 0.5 zero_points: 7 axis: 1 }
        }
        nodes { name: "first" inputs: "x" output: "a" }
        nodes {
          inputs: "a"
          output: "b"
          conv { output { min: 0 } }
        }
        outputs: "b"
      )pb",
      &model));
  return model;
}

template <typename Enum>
std::string_view TextOf(int number) {
  return Text(static_cast<Enum>(number));
}

// No message spells these two, so the engine has no text for them.
std::string_view FunctionText(int number) {
  using enum FloatFunction;
  const std::map<FloatFunction, std::string_view> texts = {
      {kSquareRoot, "SQUARE_ROOT"},
      {kFloor, "FLOOR"},
      {kExp, "EXP"},
      {kErf, "ERF"},
      {kLog, "LOG"},
      {kLogistic, "LOGISTIC"},
      {kSilu, "SILU"}};
  return texts.at(static_cast<FloatFunction>(number));
}

std::string_view DynamicQuantizationText(int number) {
  using enum DynamicQuantization;
  const std::map<DynamicQuantization, std::string_view> texts = {
      {kOnnxRuntime, "ONNXRUNTIME"},
      {kLiteRtSymmetric, "LITERT_SYMMETRIC"},
      {kLiteRtAsymmetric, "LITERT_ASYMMETRIC"},
      {kLiteRtChained, "LITERT_CHAINED"}};
  return texts.at(static_cast<DynamicQuantization>(number));
}

// A cast converts an enum, so both sides must number their values alike. Every
// enum of the files that a model is made of has to be listed.
TEST(ConvertTest, EnumsAgree) {
  const std::map<std::string_view, std::string_view (*)(int)> texts = {
      {"Activation", TextOf<Activation>},
      {"Arithmetic", TextOf<Arithmetic>},
      {"AutoPad", TextOf<AutoPad>},
      {"BitOrder", TextOf<BitOrder>},
      {"Coordinates", TextOf<Coordinates>},
      {"DataType", TextOf<DataType>},
      {"Layout", TextOf<Layout>},
      {"Nearest", TextOf<Nearest>},
      {"Operator", TextOf<Operator>},
      {"PadMode", TextOf<PadMode>},
      {"Rounding", TextOf<Rounding>},
      {"Function", FunctionText},
      {"DynamicQuantization", DynamicQuantizationText},
  };
  const auto& model = *v1::Model::descriptor()->file();
  size_t checked = 0;
  for (int f = 0; f < model.dependency_count(); ++f) {
    for (int e = 0; e < model.dependency(f)->enum_type_count();
         ++e, ++checked) {
      const auto& proto = *model.dependency(f)->enum_type(e);
      ASSERT_TRUE(texts.contains(proto.name())) << proto.name();
      for (int i = 1; i < proto.value_count(); ++i) {
        const auto& value = *proto.value(i);
        EXPECT_TRUE(absl::EndsWith(
            value.name(),
            absl::StrCat("_", texts.at(proto.name())(value.number()))))
            << value.name();
      }
    }
  }
  EXPECT_EQ(checked, texts.size());
}

TEST(ConvertTest, KeepsAModelsStructureAndWhatIsUnset) {
  const v1::Model model = TwoNodes();
  const ModelSpec spec = FromProto(model);
  v1::TensorInfo input;
  ToProto(spec.inputs.at(0), &input);
  EXPECT_EQ(input.SerializeAsString(), model.inputs(0).SerializeAsString());
  EXPECT_EQ(spec.nodes.at(0).name, "first");
  EXPECT_TRUE(std::holds_alternative<std::monostate>(spec.nodes[0].layer));
  const auto& conv = std::get<ConvSpec>(spec.nodes.at(1).layer);
  EXPECT_EQ(conv.output.min, 0);
  EXPECT_FALSE(conv.output.max || conv.weights || conv.bias);
  EXPECT_EQ(spec.outputs.at(0), spec.nodes[1].output);
}

TEST(ConvertTest, NamesWhatIsUnknown) {
  v1::Model model = TwoNodes();
  EXPECT_EQ(CheckKnownFields(model), absl::OkStatus());
  const auto expect_refusal = [&](std::string_view start) {
    const absl::Status status = CheckKnownFields(model);
    EXPECT_TRUE(absl::IsInvalidArgument(status) &&
                status.message().starts_with(start))
        << status;
  };
  const std::string field_15 = "\x78\x01";
  v1::Conv& conv = *model.mutable_nodes(1)->mutable_conv();
  ASSERT_TRUE(conv.mutable_output()->MergeFromString(field_15));
  expect_refusal("nodes[1].conv.output has field number 15");
  conv.set_activation(static_cast<v1::Activation>(-1));
  expect_refusal("nodes[1].conv.activation is -1");
  ASSERT_TRUE(model.MergeFromString(field_15));
  expect_refusal("the message has field number 15");
}

absl::StatusOr<v1::Tensor> Convolve(const v1::ConvolveRequest& request) {
  QCONV_RETURN_IF_ERROR(CheckKnownFields(request));
  const TensorView input = FromProto(request.input());
  QCONV_RETURN_IF_ERROR(CheckTensor(input, TensorRole::kActivation, "input"));
  const LayerSpec layer = request.has_binary_conv()
                              ? LayerSpec(FromProto(request.binary_conv()))
                              : FromProto(request.conv());
  QCONV_ASSIGN_OR_RETURN(
      const Model model,
      Model::Create(SingleLayerModel(input.info, layer), {}));
  QCONV_ASSIGN_OR_RETURN(const auto outputs, RunReference(model, {input}));
  v1::Tensor output;
  ToProto(outputs[0].info, &output);
  output.mutable_data()->assign(outputs[0].data.begin(), outputs[0].data.end());
  return output;
}

class VectorsTest : public ::testing::TestWithParam<std::string> {};

TEST_P(VectorsTest, TheReferenceMatches) {
  if (!HaveTestData()) GTEST_SKIP() << "QCONV_TEST_DATA is unset";
  const auto vectors = LoadVectors(GetParam());
  ASSERT_EQ(vectors.status(), absl::OkStatus());
  for (const VectorCase& vector : *vectors) {
    // Only a server has devices.
    if (!vector.request.device().empty()) continue;
    EXPECT_TRUE(MatchesVector(vector, Convolve(vector.request)));
  }
}

INSTANTIATE_TEST_SUITE_P(Files, VectorsTest,
                         ::testing::Values("cmsis_nn", "onnxruntime", "int8",
                                           "pitfalls", "binary", "float",
                                           "refusals"),
                         [](const auto& file) { return file.param; });

TEST(MatchesVectorTest, NoticesEveryKindOfDifference) {
  VectorCase vector;
  vector.output.set_data_type(v1::DATA_TYPE_FLOAT32);
  vector.output.set_data("\x01\x01\x80\x3f");
  v1::Tensor result = vector.output;
  EXPECT_TRUE(MatchesVector(vector, result));
  result.set_data("\x02\x01\x80\x3f");
  EXPECT_FALSE(MatchesVector(vector, result));
  vector.tolerance = 1e-5;
  EXPECT_TRUE(MatchesVector(vector, result));
  result.set_data("\x01\x02\x80\x3f");
  EXPECT_FALSE(MatchesVector(vector, result));
  result = vector.output;
  result.add_shape(1);
  EXPECT_FALSE(MatchesVector(vector, result));

  vector.error_codes = {absl::StatusCode::kInvalidArgument};
  vector.mentions = "shape";
  EXPECT_TRUE(MatchesVector(vector, absl::InvalidArgumentError("a shape")));
  EXPECT_FALSE(MatchesVector(vector, absl::InvalidArgumentError("a size")));
  EXPECT_FALSE(MatchesVector(vector, absl::InternalError("a shape")));
}

}  // namespace
}  // namespace qconv::testing
