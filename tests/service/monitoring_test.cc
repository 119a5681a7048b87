// Metrics, request ids, request logs and warming, over real connections.

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

#include "absl/log/check.h"
#include "absl/log/globals.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "gtest/gtest.h"
#include "tests/support/test_server.h"

namespace qconv::testing {
namespace {

using absl::StatusCode;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::Not;
using ::testing::internal::CaptureStderr;
using ::testing::internal::GetCapturedStderr;

std::string Scrape(TestServer& server) {
  const std::string listen = server.server().metrics_address();
  const sockaddr_in address = {
      .sin_family = AF_INET,
      .sin_port = htons(std::stoi(listen.substr(listen.rfind(':') + 1))),
      .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int peer = socket(AF_INET, SOCK_STREAM, 0);
  CHECK_EQ(connect(peer, reinterpret_cast<const sockaddr*>(&address),
                   sizeof(address)),
           0);
  constexpr std::string_view kRequest = "GET /metrics HTTP/1.0\r\n\r\n";
  CHECK_EQ(write(peer, kRequest.data(), kRequest.size()), std::ssize(kRequest));
  std::string page;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0;
       (size = read(peer, buffer.data(), buffer.size())) > 0;) {
    page.append(buffer.data(), size);
  }
  close(peer);
  return page;
}

double ValueOf(const std::string& page, const std::string& series) {
  const size_t start = page.find("\n" + series + " ");
  CHECK_NE(start, std::string::npos) << series;
  return std::stod(page.substr(start + series.size() + 1));
}

// The id that the server answers with.
std::string IdOfFailedRun(TestServer& server, const std::string& given,
                          const std::string& model_name = "missing") {
  grpc::ClientContext context;
  if (!given.empty()) context.AddMetadata("x-request-id", given);
  context.AddMetadata("authorization", "Bearer secret");
  CHECK(
      !server.Call(&Stub::Run, RunByName(model_name, Image(1)), &context).ok());
  const auto& trailers = context.GetServerTrailingMetadata();
  CHECK_EQ(trailers.count("x-request-id"), 1U);
  const grpc::string_ref id = trailers.find("x-request-id")->second;
  return {id.begin(), id.end()};
}

TEST(MetricsTest, CountWhatTheServerDid) {
  TestServer server({.metrics_listen = "127.0.0.1:0"},
                    TestServer::Devices::kFakeAccelerator);
  ASSERT_TRUE(server.Create(ModelOf(Identity(), "client text")).ok());
  ASSERT_TRUE(
      server.Call(&Stub::Run, RunByName("client text", Image(1, {3, 2, 2, 1})))
          .ok());
  server.device().FailWith(absl::UnavailableError("lost"));
  ASSERT_TRUE(server.Call(&Stub::Run, RunByName("client text", Image(1))).ok());
  IdOfFailedRun(server, "");
  grpc::ClientContext context;
  const auto stream = server.stub().RunStream(&context);
  v1::RunStreamResponse reply;
  for (int i = 0; i < 2; ++i) {
    ASSERT_TRUE(stream->Write({}) && stream->Read(&reply));
  }

  const std::string page = Scrape(server);
  const struct {
    const char* series;
    double value;
  } expected[] = {
      {R"(qconv_requests_total{code="OK",method="Run"})", 2},
      {R"(qconv_requests_total{code="NOT_FOUND",method="Run"})", 1},
      {R"(qconv_requests_total{code="INVALID_ARGUMENT",method="RunStream"})",
       2},
      {R"(qconv_requests_total{code="OK",method="Convolve"})", 0},
      {R"(qconv_request_seconds_count{method="Run"})", 2},
      {R"(qconv_queue_seconds_count{device="cpu"})", 1},
      {R"(qconv_compute_seconds_count{device="opencl:0"})", 1},
      {R"(qconv_batch_size_sum{device="opencl:0"})", 3},
      {R"(qconv_device_up{device="cpu"})", 1},
      {R"(qconv_device_up{device="opencl:0"})", 0},
      {R"(qconv_cache_bytes{cache="layer"})", 0},
      {R"(qconv_model_requests_total{code="OK",model="client text"})", 2},
      {R"(qconv_model_request_seconds_count{model="client text"})", 2},
      {R"(qconv_model_batch_size_sum{model="client text"})", 4},
      {"qconv_cpu_fallbacks_total", 1},
      {"qconv_models", 1},
      {"qconv_open_streams", 1},
      {"qconv_requests_in_progress", 0},
  };
  for (const auto& [series, value] : expected) {
    EXPECT_EQ(ValueOf(page, series), value) << series;
  }
  EXPECT_GT(ValueOf(page, R"(qconv_cache_bytes{cache="model"})"),
            FakeDevice::kPackedBytes);
  EXPECT_GT(ValueOf(page, "process_resident_memory_bytes"), 1 << 20);
  EXPECT_THAT(page, Not(HasSubstr("missing")));
  context.TryCancel();
}

TEST(MetricsTest, NamesOfModelsAreBoundedAndStayText) {
  TestServer server({.metrics_listen = "127.0.0.1:0"},
                    TestServer::Devices::kFake);
  const auto fail_a_run = [&server](int seed, const std::string& name) {
    ASSERT_TRUE(server.Create(ModelOf(Filter(seed), name)).ok());
    ASSERT_FALSE(server.Call(&Stub::Run, RunByName(name, {})).ok());
  };
  const auto errors_of = [&server](const std::string& label) {
    return ValueOf(
        Scrape(server),
        R"(qconv_model_requests_total{code="INVALID_ARGUMENT",model=")" +
            label + "\"}");
  };
  fail_a_run(0, "a\"\x1b");
  EXPECT_EQ(errors_of(R"(a\"\\x1b)"), 1);
  for (int i = 1; i < 260; ++i) fail_a_run(i / 60, absl::StrCat("m", i));
  EXPECT_EQ(errors_of("m255"), 1);
  EXPECT_EQ(errors_of(""), 4);

  v1::DeleteModelRequest remove;
  remove.set_model_name("m255");
  ASSERT_TRUE(server.Call(&Stub::DeleteModel, remove).ok());
  EXPECT_EQ(errors_of("m255"), 1);
  fail_a_run(9, "new");
  EXPECT_EQ(errors_of("new"), 1);
}

TEST(MetricsTest, EvictionsAreCountedAndLoggedAndSpareNamedModels) {
  TestServer server(
      {.engine = {.model_cache_bytes = FakeDevice::kPackedBytes * 5 / 2},
       .metrics_listen = "127.0.0.1:0"},
      TestServer::Devices::kFake);
  ASSERT_TRUE(server.Create(ModelOf(Filter(1), "kept")).ok());
  const std::string evicted = server.Create(ModelOf(Filter(2)))->id();
  CaptureStderr();
  EXPECT_TRUE(server.Create(ModelOf(Filter(3), "also kept")).ok());
  EXPECT_THAT(GetCapturedStderr(),
              HasSubstr("evicted the unnamed model " + evicted));
  EXPECT_THAT(server.Create(ModelOf(Filter(4))),
              FailsWith(StatusCode::kResourceExhausted, "named models"));
  EXPECT_EQ(ValueOf(Scrape(server), "qconv_model_evictions_total"), 1);
}

TEST(MetricsTest, AreAllInTheDocs) {
  TestServer server({.metrics_listen = "127.0.0.1:0"});
  std::ostringstream docs;
  docs << std::ifstream("docs/monitoring.md").rdbuf();
  int count = 0;
  for (std::string_view line : absl::StrSplit(Scrape(server), '\n')) {
    if (!absl::ConsumePrefix(&line, "# TYPE ")) continue;
    EXPECT_THAT(docs.str(), HasSubstr(absl::StrCat(
                                "`", line.substr(0, line.find(' ')), "`")));
    ++count;
  }
  EXPECT_GT(count, 10);
}

TEST(MetricsTest, ABadAddressStopsTheStart) {
  TestServer first({.metrics_listen = "127.0.0.1:0"});
  server::Options options = {
      .listen = "127.0.0.1:0",
      .metrics_listen = first.server().metrics_address()};
  EXPECT_THAT(server::Server::Start(options),
              FailsWith(StatusCode::kUnavailable, "--metrics_listen"));
  options.metrics_listen = "127.0.0.1";
  EXPECT_THAT(server::Server::Start(options),
              FailsWith(StatusCode::kInvalidArgument, "--metrics_listen"));
}

TEST(RequestLogTest, KeepsASaneIdAndReplacesAnother) {
  TestServer server;
  EXPECT_EQ(IdOfFailedRun(server, "job-7/a_b.c"), "job-7/a_b.c");
  for (const std::string& bad :
       {std::string(), std::string("a \"b\""), std::string(129, 'a')}) {
    EXPECT_THAT(IdOfFailedRun(server, bad), MatchesRegex("[0-9a-f]{16}"));
  }
  EXPECT_NE(IdOfFailedRun(server, ""), IdOfFailedRun(server, ""));
}

TEST(RequestLogTest, HasFailuresOnOneLineAndSuccessesOnlyIfVerbose) {
  TestServer server;
  CaptureStderr();
  IdOfFailedRun(server, "job-7", "a\nforged");
  server.List();
  const int level = absl::SetGlobalVLogLevel(1);
  server.Create(ModelOf(Identity())).IgnoreError();
  absl::SetGlobalVLogLevel(level);
  EXPECT_THAT(
      GetCapturedStderr(),
      AllOf(HasSubstr(R"(request_id="job-7" method="Run" code="NOT_FOUND")"),
            HasSubstr("forged"), Not(HasSubstr("\nforged")),
            Not(HasSubstr("secret")), Not(HasSubstr("ListModels")),
            ContainsRegex("request served .*CreateModel")));
}

TEST(ModelDirTest, RunsModelsOfAFixedSizeBeforeItServes) {
  const std::filesystem::path folder = ::testing::TempDir() + "/warm";
  std::filesystem::create_directory(folder);
  v1::Model model = ModelOf(Identity());
  std::ofstream(folder / "any.qconv") << model.SerializeAsString();
  model.mutable_inputs(0)->set_shape(1, 8);
  model.mutable_inputs(0)->set_shape(2, 8);
  std::ofstream(folder / "fixed.qconv") << model.SerializeAsString();

  server::Options options = {.listen = "127.0.0.1:0", .model_dir = folder};
  TestServer server(options, TestServer::Devices::kFakeAccelerator);
  EXPECT_EQ(server.device().prepare_count(), 2);
  EXPECT_EQ(server.device().batches().size(), 1);

  EXPECT_EQ(server::Server::Start(options).status(), absl::OkStatus());
  options.calls.message_bytes = 63;
  EXPECT_THAT(server::Server::Start(options),
              FailsWith(StatusCode::kResourceExhausted,
                        "fixed.qconv\" in --model_dir: its inputs do not fit"));
}

}  // namespace
}  // namespace qconv::testing
