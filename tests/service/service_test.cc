// What each RPC does for a client that uses it well, or nearly so.

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <future>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "gtest/gtest.h"
#include "qconv/model_file.h"
#include "tests/support/test_server.h"

namespace qconv::testing {
namespace {

using absl::StatusCode;
using ::testing::ElementsAre;

template <typename Request>
Request Naming(const std::string& name) {
  Request request;
  request.set_model_name(name);
  return request;
}

// A batch starts when it has `size` images, and not before.
server::Options FullBatchesOf(int size) {
  return {.engine = {
              .batch = {.max_size = size, .delay = std::chrono::minutes(10)}}};
}

TEST(ServiceTest, ConvolveAnswersWithStatsAndListsNoModel) {
  TestServer server;
  const auto response =
      server.Call(&Stub::Convolve, ConvolveOf(Filter(1), Image(2))).value();
  EXPECT_EQ(response.output().data(), Expected(Filter(1), Image(2)));
  EXPECT_THAT(response.output().shape(), ElementsAre(1, 5, 6, 4));
  EXPECT_EQ(response.stats().device(), "cpu");
  EXPECT_EQ(response.stats().batch_size(), 1);
  EXPECT_NE(response.stats().kernel(), "");
  EXPECT_TRUE(server.List().empty());
}

// Doubles floats in 8 bits, and also returns their signs.
v1::Model FloatsToFloats() {
  v1::Model model;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(
      R"pb(
        inputs {
          name: "x"
          data_type: DATA_TYPE_FLOAT32
          layout: LAYOUT_NHWC
          shape: [ -1, 1, 1, 1 ]
        }
        nodes {
          name: "quantize"
          inputs: "x"
          output: "q"
          quantize {
            output {
              data_type: DATA_TYPE_UINT8
              quantization { scales: 0.5 zero_points: 9 }
            }
            inverse_scales: 2
          }
        }
        nodes {
          name: "double"
          inputs: "q"
          output: "c"
          conv {
            weights {
              data_type: DATA_TYPE_INT8
              layout: LAYOUT_OHWI
              shape: [ 1, 1, 1, 1 ]
              data: "\x02"
            }
            output { data_type: DATA_TYPE_INT8 }
          }
        }
        nodes {
          name: "dequantize"
          inputs: "c"
          output: "y"
          dequantize {}
        }
        nodes {
          name: "sign"
          inputs: "q"
          output: "s"
          binary_conv {
            weights {
              data_type: DATA_TYPE_BIT
              layout: LAYOUT_OHWI
              shape: [ 1, 1, 1, 1 ]
              data: "\x01"
            }
            output { data_type: DATA_TYPE_BIT }
          }
        }
        outputs: [ "y", "s" ]
      )pb",
      &model));
  return model;
}

TEST(ServiceTest, AGraphTakesAndReturnsFloats) {
  TestServer server;
  const auto bytes = [](const std::vector<float>& values) {
    return std::string(reinterpret_cast<const char*>(values.data()),
                       values.size() * sizeof(float));
  };
  v1::RunRequest request;
  *request.mutable_model() = FloatsToFloats();
  v1::Tensor& input = *request.add_inputs() = Image(1, {3, 1, 1, 1});
  input.set_data_type(v1::DATA_TYPE_FLOAT32);
  input.set_data(bytes({1.6F, -2, 40}));
  const auto response = server.Call(&Stub::Run, request);
  ASSERT_EQ(response.status(), absl::OkStatus());
  EXPECT_EQ(response->outputs(0).data(), bytes({3, -4, 80}));
  EXPECT_EQ(response->outputs(1).data(), "\x05");
}

TEST(ServiceTest, ABrokenGraphIsRefusedByItsNode) {
  TestServer server;
  const auto create_reading = [&](const std::string& input) {
    v1::Model model = FloatsToFloats();
    model.mutable_nodes(1)->set_inputs(0, input);
    return server.Create(model);
  };
  const StatusCode invalid = StatusCode::kInvalidArgument;
  EXPECT_THAT(create_reading("y"),
              FailsWith(invalid, R"(node "double": inputs[0] is "y")"));
  EXPECT_THAT(create_reading("y"), FailsWith(invalid, "cycle"));
  EXPECT_THAT(create_reading("z"),
              FailsWith(invalid, R"(node "double": inputs[0] is "z")"));
  EXPECT_THAT(create_reading("s"),
              FailsWith(invalid, R"(node "double": input.data_type is BIT)"));
  EXPECT_THAT(
      create_reading("x"),
      FailsWith(invalid, R"(node "double": conv.weights.data_type is INT8)"));
  EXPECT_TRUE(server.List().empty());
}

TEST(ServiceTest, ModelsAreCreatedFoundAndDeleted) {
  TestServer server;
  const v1::ModelInfo created = server.Create(ModelOf(Filter(1), "a")).value();
  EXPECT_EQ(created.node_count(), 1);
  EXPECT_EQ(created.inputs(0).name(), "x");
  EXPECT_THAT(created.outputs(0).shape(), ElementsAre(-1, -1, -1, 4));
  EXPECT_EQ(server.Create(ModelOf(Filter(1), "b"))->id(), created.id());
  EXPECT_THAT(server.Create(ModelOf(Filter(2), "a")),
              FailsWith(StatusCode::kAlreadyExists, created.id()));

  v1::GetModelRequest get;
  EXPECT_THAT(server.Call(&Stub::GetModel, get),
              FailsWith(StatusCode::kInvalidArgument, "model_id"));
  get.set_model_id(created.id());
  EXPECT_THAT(server.Call(&Stub::GetModel, get)->names(),
              ElementsAre("a", "b"));

  const auto remove = Naming<v1::DeleteModelRequest>("b");
  EXPECT_TRUE(server.Call(&Stub::DeleteModel, remove).ok());
  EXPECT_THAT(server.Call(&Stub::GetModel, get)->names(), ElementsAre("a"));
  EXPECT_TRUE(
      server.Call(&Stub::DeleteModel, Naming<v1::DeleteModelRequest>("a"))
          .ok());
  EXPECT_THAT(server.Call(&Stub::GetModel, get),
              FailsWith(StatusCode::kNotFound, created.id()));
  EXPECT_THAT(server.Call(&Stub::DeleteModel, remove),
              FailsWith(StatusCode::kNotFound, "\"b\""));
}

v1::SetModelNameRequest NameFor(const std::string& id,
                                const std::string& name) {
  v1::SetModelNameRequest request;
  request.set_model_id(id);
  request.set_name(name);
  return request;
}

TEST(ServiceTest, ANameMovesAndMovesBack) {
  TestServer server;
  const std::string first = server.Create(ModelOf(Filter(1), "m"))->id();
  const std::string second = server.Create(ModelOf(Filter(2)))->id();
  const auto output = [&server] {
    return server.Call(&Stub::Run, RunByName("m", Image(3)))
        .value()
        .outputs(0)
        .data();
  };
  const auto moved =
      server.Call(&Stub::SetModelName, NameFor(second, "m")).value();
  EXPECT_EQ(moved.previous_model_id(), first);
  EXPECT_THAT(moved.model().names(), ElementsAre("m"));
  EXPECT_EQ(output(), Expected(Filter(2), Image(3)));
  ASSERT_TRUE(server.Call(&Stub::SetModelName, NameFor(first, "m")).ok());
  EXPECT_EQ(output(), Expected(Filter(1), Image(3)));

  EXPECT_THAT(server.Call(&Stub::SetModelName, NameFor("none", "m")),
              FailsWith(StatusCode::kNotFound, "none"));
  EXPECT_THAT(server.Call(&Stub::SetModelName, NameFor(second, first)),
              FailsWith(StatusCode::kInvalidArgument, "hexadecimal"));
  EXPECT_THAT(server.Create(ModelOf(Filter(3), first)),
              FailsWith(StatusCode::kInvalidArgument, "hexadecimal"));
}

TEST(ServiceTest, ANameMovesOnlyOnceItsModelIsPacked) {
  TestServer server({}, TestServer::Devices::kFakeAccelerator);
  const std::string first = server.Create(ModelOf(Identity(), "m"))->id();
  v1::RunRequest on_cpu = RunByName("", Image(1));
  *on_cpu.mutable_model() = ModelOf(Identity());
  on_cpu.mutable_model()->mutable_nodes(0)->set_name("other");
  on_cpu.set_device("cpu");
  const std::string second = server.Call(&Stub::Run, on_cpu)->model_id();
  const auto named = [&server] {
    return server.Call(&Stub::GetModel, Naming<v1::GetModelRequest>("m"))->id();
  };

  server.device().Hold();
  auto moved = std::async(std::launch::async, [&] {
    return server.Call(&Stub::SetModelName, NameFor(second, "m"));
  });
  server.device().AwaitPrepares(2);
  EXPECT_EQ(named(), first);
  server.device().Release();
  EXPECT_TRUE(moved.get().ok());
  EXPECT_EQ(named(), second);
}

TEST(ServiceTest, ListsModelsInPages) {
  TestServer server;
  for (uint8_t seed = 0; seed < 4; ++seed) {
    ASSERT_TRUE(server.Create(ModelOf(Filter(seed))).ok());
  }
  const std::vector<v1::ModelInfo> all = server.List();
  v1::ListModelsRequest request;
  request.set_page_size(2);
  request.set_page_token(
      server.Call(&Stub::ListModels, request)->next_page_token());
  const auto last = server.Call(&Stub::ListModels, request).value();
  ASSERT_EQ(last.models_size(), 2);
  EXPECT_EQ(last.models(0).id(), all.at(2).id());
  EXPECT_EQ(last.next_page_token(), "");

  request.set_page_token("junk");
  EXPECT_THAT(server.Call(&Stub::ListModels, request),
              FailsWith(StatusCode::kInvalidArgument, "page_token"));
  request.set_page_size(-1);
  EXPECT_THAT(server.Call(&Stub::ListModels, request),
              FailsWith(StatusCode::kInvalidArgument, "page_size"));
}

TEST(ServiceTest, RunTakesTheModelItselfThenItsIdOrName) {
  TestServer server;
  // Large enough to be hashed away from gRPC's threads.
  const v1::Conv conv = Filter(1, {256, 3, 3, 64});
  const v1::Tensor input = Image(2, {1, 3, 3, 64});
  const std::string expected = Expected(conv, input);
  v1::RunRequest request = RunByName("m", input);
  EXPECT_THAT(server.Call(&Stub::Run, request),
              FailsWith(StatusCode::kNotFound, "\"m\""));

  *request.mutable_model() = ModelOf(conv, "m");
  const v1::RunResponse first = server.Call(&Stub::Run, request).value();
  EXPECT_EQ(first.outputs(0).data(), expected);
  EXPECT_EQ(first.outputs(0).name(), "y");
  request.set_model_id(first.model_id());
  EXPECT_EQ(server.Call(&Stub::Run, request)->outputs(0).data(), expected);
  request.set_model_name("m");
  EXPECT_EQ(server.Call(&Stub::Run, request)->model_id(), first.model_id());
}

TEST(ServiceTest, RunsAGraphWithTwoOutputsAtAnyBatchAndSize) {
  TestServer server;
  v1::Model model = ModelOf(Identity(), "m");
  v1::Node& second = *model.add_nodes();
  second.add_inputs("y");
  second.set_output("z");
  *second.mutable_conv() = Filter(1);
  model.add_outputs("z");
  ASSERT_TRUE(server.Create(model).ok());
  for (uint8_t i = 1; i < 8; ++i) {
    const v1::Tensor input = Image(i, {1 + i % 3, i, 9 - i, 1});
    const auto response =
        server.Call(&Stub::Run, RunByName("m", input)).value();
    EXPECT_EQ(response.outputs(0).data(), input.data());
    EXPECT_EQ(response.outputs(1).data(), Expected(Filter(1), input));
  }
}

TEST(ServiceTest, ConcurrentRunsShareABatchAndKeepTheirOwnAnswers) {
  TestServer server(FullBatchesOf(10));
  ASSERT_TRUE(server.Create(ModelOf(Filter(1), "m")).ok());
  std::vector<v1::Tensor> inputs;
  std::vector<std::future<absl::StatusOr<v1::RunResponse>>> runs;
  for (uint8_t batch = 1; batch <= 4; ++batch) {
    inputs.push_back(Image(batch, {batch, 5, 6, 1}));
    runs.push_back(server.StartRun(RunByName("m", inputs.back())));
  }
  for (int i = 0; i < 4; ++i) {
    const v1::RunResponse response = runs[i].get().value();
    EXPECT_EQ(response.stats().batch_size(), 10);
    EXPECT_EQ(response.outputs(0).data(), Expected(Filter(1), inputs[i]));
  }
}

TEST(ServiceTest, EqualLayersShareABatch) {
  TestServer server(FullBatchesOf(3));
  std::vector<std::future<void>> calls;
  calls.reserve(6);
  for (uint8_t i = 0; i < 6; ++i) {
    calls.push_back(std::async(std::launch::async, [&server, i] {
      const v1::Conv conv = Filter(i % 2);
      const auto response =
          server.Call(&Stub::Convolve, ConvolveOf(conv, Image(i))).value();
      EXPECT_EQ(response.stats().batch_size(), 3);
      EXPECT_EQ(response.output().data(), Expected(conv, Image(i)));
    }));
  }
}

TEST(ServiceTest, AStreamAnswersEachMessageAndOutlivesBadOnes) {
  TestServer server;
  ASSERT_TRUE(server.Create(ModelOf(Filter(1), "m")).ok());
  grpc::ClientContext context;
  const auto stream = server.stub().RunStream(&context);
  const std::vector<StatusCode> codes = {StatusCode::kOk, StatusCode::kNotFound,
                                         StatusCode::kInvalidArgument};
  constexpr uint8_t kCount = 200;
  auto writer = std::async(std::launch::async, [&] {
    for (uint8_t id = 0; id < kCount; ++id) {
      v1::RunStreamRequest message;
      message.set_id(id);
      v1::Tensor input = Image(id);
      if (id % 3 == 2) input.mutable_data()->pop_back();
      *message.mutable_request() = RunByName(id % 3 == 1 ? "?" : "m", input);
      stream->Write(message);
    }
    stream->WritesDone();
  });
  std::map<int64_t, v1::RunStreamResponse> replies;
  for (v1::RunStreamResponse reply; stream->Read(&reply);) {
    EXPECT_TRUE(replies.emplace(reply.id(), reply).second);
  }
  writer.get();
  EXPECT_TRUE(stream->Finish().ok());
  ASSERT_EQ(replies.size(), kCount);
  for (const auto& [id, reply] : replies) {
    ASSERT_EQ(reply.status().code(), static_cast<int>(codes[id % 3]));
    ASSERT_EQ(reply.has_response(), id % 3 == 0);
    if (!reply.has_response()) continue;
    EXPECT_EQ(reply.response().outputs(0).data(),
              Expected(Filter(1), Image(static_cast<uint8_t>(id))));
  }
}

TEST(ServiceTest, DescribesItself) {
  TestServer server({.cpu = {.threads = 3}, .calls = {.message_bytes = 999}});
  const auto info =
      server.Call(&Stub::GetServerInfo, v1::GetServerInfoRequest()).value();
  EXPECT_NE(info.version(), "");
  EXPECT_EQ(info.default_device(), "cpu");
  EXPECT_EQ(info.devices(0).parallelism(), 3);
  EXPECT_GT(info.devices(0).kernels_size(), 0);
  EXPECT_EQ(info.limits().max_message_bytes(), 999);
}

TEST(ServiceTest, IsHealthy) {
  namespace health = grpc::health::v1;
  const TestServer server;
  for (const char* service : {"", "qconv.v1.ConvService"}) {
    grpc::ClientContext context;
    health::HealthCheckRequest request;
    request.set_service(service);
    health::HealthCheckResponse response;
    ASSERT_TRUE(health::Health::NewStub(server.channel())
                    ->Check(&context, request, &response)
                    .ok());
    EXPECT_EQ(response.status(), health::HealthCheckResponse::SERVING);
  }
}

TEST(DeviceTest, TheReplyAndTheInfoTellOfALostAccelerator) {
  TestServer server({}, TestServer::Devices::kFakeAccelerator);
  const auto default_device = [&] {
    return server.Call(&Stub::GetServerInfo, v1::GetServerInfoRequest())
        ->default_device();
  };
  v1::ConvolveRequest request = ConvolveOf(Identity(), Image(1));
  EXPECT_EQ(default_device(), "opencl:0");
  EXPECT_EQ(server.Call(&Stub::Convolve, request)->stats().device(),
            "opencl:0");

  server.device().FailWith(absl::UnavailableError("unplugged"));
  const v1::ConvolveResponse response =
      server.Call(&Stub::Convolve, request).value();
  EXPECT_EQ(response.output().data(), Image(1).data());
  EXPECT_THAT(response.warnings(),
              ::testing::ElementsAre("ran on cpu after a failure: unplugged"));
  EXPECT_EQ(default_device(), "cpu");
  request.set_device("opencl");
  EXPECT_THAT(server.Call(&Stub::Convolve, request),
              FailsWith(StatusCode::kUnavailable, "unplugged"));
}

TEST(StartTest, ServesAFolderOfModelsAndNamesABadFile) {
  const std::filesystem::path folder = ::testing::TempDir() + "/models";
  server::Options options = {.listen = "127.0.0.1:0", .model_dir = folder};
  std::filesystem::remove_all(folder);
  EXPECT_THAT(server::Server::Start(options),
              FailsWith(StatusCode::kNotFound, "model_dir"));

  std::filesystem::create_directory(folder);
  const std::string bytes = ModelOf(Filter(1), "unused").SerializeAsString();
  std::ofstream(folder / "edges.qconv") << bytes;
  std::ofstream(folder / "other.QCONV")
      << ModelOf(Identity()).SerializeAsString();
  std::ofstream(folder / "notes.txt") << "not a model";
  std::ofstream(folder / "._edges.qconv") << "a resource fork";
  options.engine.model_cache_bytes = 0;
  TestServer server(options);
  EXPECT_EQ(
      server.Call(&Stub::Run, RunByName("edges", Image(2)))->outputs(0).data(),
      Expected(Filter(1), Image(2)));
  EXPECT_THAT(
      server.Call(&Stub::DeleteModel, Naming<v1::DeleteModelRequest>("edges")),
      FailsWith(StatusCode::kFailedPrecondition, "model_dir"));
  const std::string other =
      server.Call(&Stub::GetModel, Naming<v1::GetModelRequest>("other"))->id();
  EXPECT_THAT(server.Call(&Stub::SetModelName, NameFor(other, "edges"))
                  ->model()
                  .warnings(),
              ElementsAre(::testing::HasSubstr("restart gives it back")));

  std::string damaged = SerializeModelFile(ModelOf(Filter(1)));
  ++damaged.at(damaged.find(Filter(1).weights().data()));
  std::ofstream(folder / "cut.qconv") << damaged;
  EXPECT_THAT(server::Server::Start(options),
              FailsWith(StatusCode::kInvalidArgument, "digest"));
  std::ofstream(folder / "cut.qconv") << bytes.substr(0, bytes.size() / 2);
  EXPECT_THAT(server::Server::Start(options),
              FailsWith(StatusCode::kInvalidArgument, "cut.qconv"));
}

TEST(StartTest, RefusesBadOptionsAndAPortInUse) {
  EXPECT_THAT(server::Server::Start({.listen = "127.0.0.1:65536"}),
              FailsWith(StatusCode::kInvalidArgument, "listen"));
  EXPECT_THAT(server::Server::Start(
                  {.listen = "127.0.0.1:0", .calls = {.requests = 0}}),
              FailsWith(StatusCode::kInvalidArgument, "max_requests"));
  TestServer first;
  EXPECT_THAT(server::Server::Start({.listen = first.server().address()}),
              FailsWith(StatusCode::kUnavailable, "in use"));
}

}  // namespace
}  // namespace qconv::testing
