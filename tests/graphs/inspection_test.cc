// RunRequest.inspection, through a real server.

#include <string>
#include <vector>

#include "tests/support/test_server.h"

namespace qconv::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Property;

// A convolution, a clamp that is folded into it, and a residual add.
class InspectionTest : public ::testing::TestWithParam<const char*> {
 protected:
  InspectionTest() {
    v1::Conv conv = Filter(1, {1, 3, 3, 1});
    sums_ = Expected(conv, Image(7, {2, 5, 6, 1}));
    conv.mutable_output()->set_data_type(v1::DATA_TYPE_INT8);
    conv.mutable_output()->mutable_quantization()->add_scales(300);
    filtered_ = Expected(conv, Image(7, {2, 5, 6, 1}));

    v1::Model& model = *request_.mutable_model() = ModelOf(conv);
    model.mutable_nodes(0)->set_output("block/conv");
    v1::Table& relu = *AddNode("block/relu", {"block/conv"}).mutable_table();
    relu.mutable_entries()->assign(128, 0);
    for (int i = 0; i < 128; ++i)
      relu.mutable_entries()->push_back(static_cast<char>(i));
    *relu.mutable_output() = conv.output();
    v1::Elementwise& add =
        *AddNode("sum", {"block/relu", model.inputs(0).name()})
             .mutable_elementwise();
    add.set_op(v1::OPERATOR_ADD);
    *add.mutable_output() = conv.output();
    model.set_outputs(0, "sum");
    *request_.add_inputs() = Image(7, {2, 5, 6, 1});
    request_.set_device(GetParam());
  }

  v1::Node& AddNode(const std::string& output,
                    const std::vector<std::string>& inputs) {
    v1::Node& node = *request_.mutable_model()->add_nodes();
    node.set_output(output);
    node.mutable_inputs()->Assign(inputs.begin(), inputs.end());
    return node;
  }

  v1::Inspection& inspection() { return *request_.mutable_inspection(); }
  absl::StatusOr<v1::RunResponse> Call() {
    return server_.Call(&Stub::Run, request_);
  }

  TestServer server_{{.opencl = OpenClOptions{.poison_buffers = true}}};
  v1::RunRequest request_;
  std::string sums_;
  std::string filtered_;
};

auto IsNamed(const std::string& name) {
  return Property(&v1::Tensor::name, name);
}

TEST_P(InspectionTest, ShowsFusedTensorsAndSumsAndChangesNothing) {
  const v1::RunResponse plain = Call().value();
  EXPECT_THAT(plain.tensors(), IsEmpty());
  EXPECT_THAT(plain.node_times(), IsEmpty());

  inspection().add_tensors("block/conv");
  inspection().add_accumulators("block/conv");
  const v1::RunResponse inspected = Call().value();
  EXPECT_EQ(inspected.model_id(), plain.model_id());
  ASSERT_THAT(inspected.outputs(), ElementsAre(IsNamed("sum")));
  EXPECT_EQ(inspected.outputs(0).data(), plain.outputs(0).data());
  ASSERT_THAT(inspected.tensors(), ElementsAre(IsNamed("block/conv")));
  EXPECT_EQ(inspected.tensors(0).data(), filtered_);
  ASSERT_THAT(inspected.accumulators(), ElementsAre(IsNamed("block/conv")));
  EXPECT_EQ(inspected.accumulators(0).data_type(), v1::DATA_TYPE_INT32);
  EXPECT_EQ(inspected.accumulators(0).data(), sums_);
  EXPECT_EQ(server_.List().size(), 1);
}

TEST_P(InspectionTest, ShowsAllTensorsInOrder) {
  inspection().set_all_tensors(true);
  const v1::RunResponse response = Call().value();
  ASSERT_THAT(response.tensors(),
              ElementsAre(IsNamed("block/conv"), IsNamed("block/relu"),
                          IsNamed("sum")));
  EXPECT_EQ(response.tensors(2).data(), response.outputs(0).data());
}

TEST_P(InspectionTest, TimesEveryNodeOnce) {
  inspection().set_times(true);
  const v1::RunResponse response = Call().value();
  std::vector<std::string> nodes;
  for (const v1::NodeTime& time : response.node_times()) {
    nodes.insert(nodes.end(), time.nodes().begin(), time.nodes().end());
  }
  EXPECT_THAT(nodes, ElementsAre("block/conv", "block/relu", "sum"));
  EXPECT_THAT(response.node_times(),
              Each(Property(&v1::NodeTime::has_time, true)));
  EXPECT_LT(response.node_times_size(), 3);
}

TEST_P(InspectionTest, NamesWhatItCannotShow) {
  constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
  inspection().add_accumulators("sum");
  EXPECT_THAT(Call(),
              FailsWith(kInvalid, "inspection.accumulators[0] is \"sum\""));
  inspection().add_tensors("sum");
  inspection().add_tensors("sum");
  EXPECT_THAT(Call(), FailsWith(kInvalid, "inspection.tensors[1]"));
  inspection().set_tensors(0, "absent");
  EXPECT_THAT(Call(), FailsWith(kInvalid, "\"absent\""));
  inspection().set_all_tensors(true);
  EXPECT_THAT(Call(), FailsWith(kInvalid, "all_tensors"));
}

INSTANTIATE_TEST_SUITE_P(Devices, InspectionTest,
                         ::testing::Values("cpu", "opencl"));

}  // namespace
}  // namespace qconv::testing
