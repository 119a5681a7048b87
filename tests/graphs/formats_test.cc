// Model files as each release wrote them. They never change, and every later
// release must open them and give the same id and the same bytes.

#include <fstream>
#include <string>

#include "base/read_file.h"
#include "qconv/model_file.h"
#include "tests/support/test_server.h"

namespace qconv::testing {
namespace {

template <typename Message>
Message Read(const std::string& name) {
  std::ifstream file("tests/graphs/" + name, std::ios::binary);
  Message message;
  EXPECT_TRUE(file.is_open() && message.ParseFromIstream(&file)) << name;
  return message;
}

// It has every kind of node. Its outputs are the reference's.
TEST(FormatsTest, Format1KeepsItsIdAndItsResults) {
  TestServer server({.opencl = OpenClOptions{.poison_buffers = true}});
  auto request = Read<v1::RunRequest>("format_1.request");
  *request.mutable_model() =
      ReadModelFile("tests/graphs/format_1.qconv").value();
  ASSERT_EQ(request.model().format_version(), 1);
  const auto expected = Read<v1::RunResponse>("format_1.response");
  for (const char* device : {"cpu", "opencl"}) {
    request.set_device(device);
    const v1::RunResponse response = server.Call(&Stub::Run, request).value();
    EXPECT_EQ(response.model_id(), expected.model_id());
    ASSERT_EQ(response.outputs_size(), request.model().outputs_size());
    for (int i = 0; i < response.outputs_size(); ++i) {
      EXPECT_EQ(response.outputs(i).SerializeAsString(),
                expected.outputs(i).SerializeAsString())
          << response.outputs(i).name() << " on " << device;
    }
  }
}

// It doubles an int8 image.
TEST(FormatsTest, ADigestKeepsItsBytesAndIsNoPartOfTheId) {
  const std::string path = "tests/graphs/format_1_digest.qconv";
  v1::Model model = ReadModelFile(path).value();
  EXPECT_EQ(SerializeModelFile(model), ReadFile(path).value());
  TestServer server;
  const std::string id = server.Create(model).value().id();
  model.set_file_digest("any");
  EXPECT_EQ(server.Create(model).value().id(), id);
}

TEST(FormatsTest, NoVersionMeansTheFirst) {
  TestServer server;
  v1::Model model = ModelOf(Identity());
  const std::string id = server.Create(model).value().id();
  model.set_format_version(1);
  EXPECT_EQ(server.Create(model).value().id(), id);
}

TEST(FormatsTest, ALaterFormatIsRefusedAsSuch) {
  TestServer server;
  v1::Model model = ModelOf(Identity());
  model.set_format_version(2);
  v1::Model::GetReflection()->MutableUnknownFields(&model)->AddVarint(99, 1);
  EXPECT_THAT(
      server.Create(model),
      FailsWith(absl::StatusCode::kInvalidArgument, "format_version is 2"));
}

}  // namespace
}  // namespace qconv::testing
