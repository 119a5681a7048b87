// Shared memory through both protocols, with clients that misbehave.

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <future>
#include <limits>
#include <optional>
#include <sstream>
#include <string>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "qconv/client.h"
#include "qconv/shared_buffer.h"
#include "tests/service/inference_calls.h"
#include "tests/support/test_server.h"

namespace qconv::testing {
namespace {

using absl::StatusCode;
using std::chrono_literals::operator""ms;

// Of an image that covers several pages.
constexpr int64_t kBytes = int64_t{128} * 128;

std::string PathOf(const SharedBuffer& buffer) {
  return "/dev/shm" + buffer.Range().key();
}

std::string BytesOf(const SharedBuffer& buffer, int64_t offset, int64_t size) {
  const auto bytes = buffer.values().subspan(offset, size);
  return {bytes.begin(), bytes.end()};
}

// Moves the bytes of `input` to the buffer.
v1::RunRequest SharedRun(v1::Tensor input, const SharedBuffer& buffer,
                         int64_t output_bytes, int64_t offset = 0) {
  const auto size = static_cast<int64_t>(input.data().size());
  std::ranges::copy(input.data(), buffer.values().begin() + offset);
  input.clear_data();
  v1::RunRequest request = RunByName("m", std::move(input));
  *request.add_input_memory() = buffer.Range(offset, size);
  *request.add_output_memory() = buffer.Range(offset + size, output_bytes);
  return request;
}

bool IsMappedHere(const std::string& path) {
  std::stringstream maps;
  maps << std::ifstream("/proc/self/maps").rdbuf();
  return absl::StrContains(maps.str(), path);
}

TEST(SharedMemoryTest, GivesTheReferenceBytesAtAnyOffset) {
  TestServer server({.shared_memory = {.enabled = true}});
  ASSERT_TRUE(server.Create(ModelOf(Filter(1), "m")).ok());
  const Client client(server.server().address());
  EXPECT_TRUE(client.GetServerInfo({})->shared_memory());
  RunStream stream(client);
  for (const int offset : {0, 1, 7, 4090}) {
    const v1::Tensor input = Image(offset, {2, 9, 7, 1});
    const std::string expected = Expected(Filter(1), input);
    const int64_t start = offset + std::ssize(input.data());
    const int64_t size = std::ssize(expected);
    const SharedBuffer buffer = SharedBuffer::Create(1 << 14).value();
    // With room to spare, which stays as it is.
    v1::RunRequest request = SharedRun(input, buffer, size + 8, offset);
    const v1::RunResponse reply = client.Run(request).value();
    EXPECT_EQ(reply.outputs(0).data(), "");
    EXPECT_THAT(reply.outputs(0).shape(), ::testing::ElementsAre(2, 9, 7, 4));
    EXPECT_EQ(BytesOf(buffer, start, size + 8), expected + std::string(8, 0));

    request.clear_output_memory();
    std::promise<std::string> streamed;
    stream.Run(request, [&](const absl::StatusOr<v1::RunResponse>& answer) {
      streamed.set_value(answer.value().outputs(0).data());
    });
    EXPECT_EQ(streamed.get_future().get(), expected);
  }
}

TEST(SharedMemoryTest, AnAnsweredRunLeavesItsPlaceToTheNext) {
  TestServer server({.shared_memory = {.enabled = true, .max_regions = 1}},
                    TestServer::Devices::kFake);
  ASSERT_TRUE(server.Create(ModelOf(Identity(), "m")).ok());
  for (int run = 0; run < 500; ++run) {
    const SharedBuffer buffer = SharedBuffer::Create(60).value();
    ASSERT_EQ(server.Call(&Stub::Run, SharedRun(Image(1), buffer, 30)).status(),
              absl::OkStatus());
  }
}

TEST(SharedMemoryTest, IsOffByDefault) {
  TestServer server({}, TestServer::Devices::kFake);
  ASSERT_TRUE(server.Create(ModelOf(Identity(), "m")).ok());
  const SharedBuffer buffer = SharedBuffer::Create(60).value();
  EXPECT_THAT(server.Call(&Stub::Run, SharedRun(Image(1), buffer, 30)),
              FailsWith(StatusCode::kFailedPrecondition, "--shared_memory"));
}

TEST(SharedMemoryTest, NeedsALocalAddress) {
  EXPECT_THAT(server::Server::Start({.listen = "localhost:0",
                                     .shared_memory = {.enabled = true}}),
              FailsWith(StatusCode::kInvalidArgument, "127.0.0.1:PORT"));
}

TEST(SharedMemoryTest, TrustsAUnixSocketOnlyIfItIsPrivate) {
  const std::string path = absl::StrCat("shared-", getpid(), ".sock");
  const auto server =
      server::Server::Start(
          {.listen = "unix:" + path, .shared_memory = {.enabled = true}})
          .value();
  const Client client(server->address());
  const SharedBuffer buffer = SharedBuffer::Create(60).value();
  v1::RunRequest request = SharedRun(Image(1), buffer, 30);
  *request.mutable_model() = ModelOf(Identity());
  ASSERT_EQ(chmod(path.c_str(), 0777), 0);
  EXPECT_THAT(client.Run(request),
              FailsWith(StatusCode::kPermissionDenied, "only its owner"));
  ASSERT_EQ(chmod(path.c_str(), 0700), 0);
  EXPECT_EQ(client.Run(request).status(), absl::OkStatus());
  EXPECT_EQ(BytesOf(buffer, 30, 30), Image(1).data());
}

TEST(SharedBufferTest, IsRemovedWithItsLastOwner) {
  SharedBuffer buffer = SharedBuffer::Create(8).value();
  const std::string first = PathOf(buffer);
  EXPECT_EQ(buffer.values<int32_t>().size(), 2);
  EXPECT_TRUE(std::filesystem::exists(first));
  buffer = SharedBuffer::Create(8).value();
  EXPECT_FALSE(std::filesystem::exists(first));
  EXPECT_TRUE(std::filesystem::exists(PathOf(buffer)));
  EXPECT_THAT(SharedBuffer::Create(0),
              FailsWith(StatusCode::kInvalidArgument, "size_bytes"));
}

// The model "m" returns its input, on a device that can be held.
class SharedEchoTest : public ::testing::Test {
 protected:
  SharedEchoTest() {
    EXPECT_TRUE(server_.Create(ModelOf(Identity(), "m")).ok());
  }

  v1::RunRequest Request(const SharedBuffer& buffer) const {
    return SharedRun(input_, buffer, kBytes);
  }

  absl::StatusOr<v1::RunResponse> Run(const v1::RunRequest& request) {
    return server_.Call(&Stub::Run, request);
  }

  absl::Status Register(const std::string& name, const SharedBuffer& buffer) {
    inference::SystemSharedMemoryRegisterRequest request;
    request.set_name(name);
    request.set_key(buffer.Range().key());
    request.set_byte_size(buffer.values().size());
    return CallInference<inference::SystemSharedMemoryRegisterResponse>(
               server_, "SystemSharedMemoryRegister", request)
        .status();
  }

  // Moves the input to the region "r", which is all of `buffer_`.
  inference::ModelInferRequest InferInRegion() {
    std::ranges::copy(input_.data(), buffer_.values().begin());
    inference::ModelInferRequest request = InferOf(input_);
    request.clear_raw_input_contents();
    request.add_outputs()->set_name("y");
    for (const auto& [parameters, offset] :
         {std::pair(request.mutable_inputs(0)->mutable_parameters(),
                    int64_t{0}),
          std::pair(request.mutable_outputs(0)->mutable_parameters(),
                    kBytes)}) {
      (*parameters)["shared_memory_region"].set_string_param("r");
      (*parameters)["shared_memory_offset"].set_int64_param(offset);
      (*parameters)["shared_memory_byte_size"].set_int64_param(kBytes);
    }
    return request;
  }

  TestServer server_{{.shared_memory = {.enabled = true, .max_regions = 3}},
                     TestServer::Devices::kFake};
  const v1::Tensor input_ = Image(1, {1, 128, 128, 1});
  SharedBuffer buffer_ = SharedBuffer::Create(2 * kBytes).value();
};

TEST_F(SharedEchoTest, ChecksOffsetsAndSizes) {
  constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
  for (const auto& [offset, size, words] :
       std::vector<std::tuple<int64_t, int64_t, std::string>>{
           {-1, kBytes, "output_memory[0]: offset"},
           {kMax, kBytes, "output_memory[0]: offset"},
           {kBytes + 1, kBytes, "output_memory[0]: size_bytes"},
           {kBytes, kMax, "output_memory[0]: size_bytes"},
           {kBytes, -1, "output_memory[0]: size_bytes"},
           {kBytes, kBytes - 1, "room for the output"},
           {kBytes - 1, kBytes, "overlaps"}}) {
    v1::RunRequest request = Request(buffer_);
    *request.mutable_output_memory(0) = buffer_.Range(offset, size);
    EXPECT_THAT(Run(request), FailsWith(StatusCode::kInvalidArgument, words));
  }
  v1::RunRequest request = Request(buffer_);
  request.mutable_input_memory(0)->set_size_bytes(kBytes - 1);
  EXPECT_THAT(Run(request), FailsWith(StatusCode::kInvalidArgument, "data"));
  request.mutable_inputs(0)->set_data("x");
  EXPECT_THAT(Run(request), FailsWith(StatusCode::kInvalidArgument,
                                      "none with input_memory[0]"));
  request.add_input_memory();
  EXPECT_THAT(Run(request), FailsWith(StatusCode::kInvalidArgument,
                                      "the size of input_memory"));
  EXPECT_EQ(BytesOf(buffer_, kBytes, kBytes), std::string(kBytes, 0));
}

TEST_F(SharedEchoTest, TakesOnlyPlainObjectsByTheirNames) {
  const std::string key = buffer_.Range().key();
  v1::RunRequest request = Request(buffer_);
  request.mutable_input_memory(0)->set_key("../shm" + key);
  EXPECT_THAT(Run(request), FailsWith(StatusCode::kInvalidArgument, "no path"));

  request.mutable_input_memory(0)->set_key(key + "-link");
  EXPECT_THAT(Run(request),
              FailsWith(StatusCode::kFailedPrecondition, "No such file"));
  std::filesystem::create_symlink(PathOf(buffer_), PathOf(buffer_) + "-link");
  EXPECT_THAT(Run(request), FailsWith(StatusCode::kPermissionDenied, "link"));
  std::filesystem::remove(PathOf(buffer_) + "-link");
}

TEST_F(SharedEchoTest, RefusesAnotherUsersObject) {
  const v1::RunRequest request = Request(buffer_);
  ASSERT_TRUE(Run(request).ok());
  if (chown(PathOf(buffer_).c_str(), getuid() + 1, getgid()) != 0) {
    GTEST_SKIP() << "only root can give an object away";
  }
  EXPECT_THAT(Run(request), FailsWith(StatusCode::kPermissionDenied,
                                      "belongs to the caller"));
}

// Each size has a server of its own: one that has timed the model would run it
// on gRPC's thread, which must not be held.
class ShrunkObjectTest : public SharedEchoTest,
                         public ::testing::WithParamInterface<int64_t> {};

TEST_P(ShrunkObjectTest, FailsOnlyThatRequestOfItsBatch) {
  const SharedBuffer shrunk = SharedBuffer::Create(2 * kBytes).value();
  server_.device().Hold();
  auto first = server_.StartRun(RunByName("m", input_));
  server_.device().AwaitBatches(1);
  auto victim = server_.StartRun(Request(shrunk));
  auto neighbor = server_.StartRun(Request(buffer_));
  server_.AwaitRequests(3);
  // Their tensors are found soon after they are admitted.
  std::this_thread::sleep_for(200ms);
  std::filesystem::resize_file(PathOf(shrunk), GetParam());
  server_.device().Release();

  EXPECT_FALSE(victim.get().ok());
  EXPECT_TRUE(first.get().ok());
  EXPECT_TRUE(neighbor.get().ok());
  EXPECT_EQ(BytesOf(buffer_, kBytes, kBytes), input_.data());

  std::filesystem::resize_file(PathOf(shrunk), 2 * kBytes);
  EXPECT_TRUE(Run(Request(shrunk)).ok());
  EXPECT_EQ(BytesOf(shrunk, kBytes, kBytes), input_.data());
}

// To nothing, into the output, and by too little to raise a fault.
INSTANTIATE_TEST_SUITE_P(To, ShrunkObjectTest,
                         ::testing::Values(0, kBytes + 1, 2 * kBytes - 1));

TEST_F(SharedEchoTest, ARegionThatShrinksDuringItsRunFailsIt) {
  ASSERT_EQ(Register("r", buffer_), absl::OkStatus());
  const inference::ModelInferRequest request = InferInRegion();
  server_.device().Hold();
  auto running = StartInfer(server_, request);
  server_.device().AwaitBatches(1);
  std::filesystem::resize_file(PathOf(buffer_), 0);
  server_.device().Release();
  EXPECT_THAT(running.get(),
              FailsWith(StatusCode::kFailedPrecondition, "shrunk"));
  EXPECT_THAT(StartInfer(server_, request).get(),
              FailsWith(StatusCode::kFailedPrecondition, "shrunk"));
  EXPECT_TRUE(Run(RunByName("m", input_)).ok());
}

TEST_F(SharedEchoTest, ARunOutlastsTheRegistrationOfItsRegion) {
  ASSERT_EQ(Register("r", buffer_), absl::OkStatus());
  const inference::ModelInferRequest request = InferInRegion();
  server_.device().Hold();
  auto running = StartInfer(server_, request);
  server_.device().AwaitBatches(1);
  ASSERT_TRUE(CallInference<inference::SystemSharedMemoryUnregisterResponse>(
                  server_, "SystemSharedMemoryUnregister",
                  inference::SystemSharedMemoryUnregisterRequest())
                  .ok());
  server_.device().Release();
  EXPECT_EQ(running.get().status(), absl::OkStatus());
  EXPECT_EQ(BytesOf(buffer_, kBytes, kBytes), input_.data());
  EXPECT_THAT(StartInfer(server_, request).get(),
              FailsWith(StatusCode::kInvalidArgument, "a registered region"));
}

TEST_F(SharedEchoTest, AnObjectAbandonedDuringItsRunIsUnmappedAfterIt) {
  std::optional<SharedBuffer> buffer = SharedBuffer::Create(2 * kBytes).value();
  const std::string path = PathOf(*buffer);
  server_.device().Hold();
  auto running = server_.StartRun(Request(*buffer));
  server_.device().AwaitBatches(1);
  buffer.reset();
  EXPECT_TRUE(IsMappedHere(path));
  server_.device().Release();
  EXPECT_TRUE(running.get().ok());
  Await([&] { return !IsMappedHere(path); });
}

TEST_F(SharedEchoTest, AbandonedRegionsMakeWayForNewOnes) {
  std::vector<SharedBuffer> buffers;
  for (const char* const name : {"a", "b", "c"}) {
    buffers.push_back(SharedBuffer::Create(1).value());
    ASSERT_EQ(Register(name, buffers.back()), absl::OkStatus());
  }
  EXPECT_EQ(Register("a", buffers[1]).code(), StatusCode::kAlreadyExists);
  EXPECT_EQ(Register("d", buffer_).code(), StatusCode::kResourceExhausted);
  buffers.pop_back();
  EXPECT_EQ(Register("d", buffer_), absl::OkStatus());
}

}  // namespace
}  // namespace qconv::testing
