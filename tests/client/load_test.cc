// `qconv load` against real servers.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/npy.h"
#include "engine/testing/fake_device.h"
#include "gmock/gmock.h"
#include "google/protobuf/json/json.h"
#include "gtest/gtest.h"
#include "qconv/report/v1/load.pb.h"
#include "tests/client/with_server.h"

namespace qconv {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Report = report::v1::LoadReport;

class LoadTest : public WithServer {
 protected:
  ShellResult Qconv(const std::string& arguments) const {
    return shell_.Run(absl::StrCat("QCONV_TARGET=", server_->address(), " ",
                                   DataFile("client/qconv"), " ", arguments));
  }

  Report Load(const std::string& flags, int exit_code = 0) const {
    const ShellResult result = Qconv("load --json --warmup=0 " + flags);
    EXPECT_EQ(result.exit_code, exit_code) << flags << "\n" << result.err;
    Report report;
    EXPECT_EQ(google::protobuf::json::JsonStringToMessage(result.out, &report),
              absl::OkStatus());
    if (report.steps().empty()) report.add_steps();
    return report;
  }

  // Replaces the server. Its device returns a request's input as its output.
  FakeDevice& UseFakeDevice(server::Options options = {}) {
    options.listen = "127.0.0.1:0";
    auto* const device = new FakeDevice();
    std::vector<std::unique_ptr<Device>> devices;
    devices.emplace_back(device);
    server_ =
        server::Server::StartOnDevices(options, std::move(devices)).value();
    return *device;
  }

  // Of uint8 values, NHWC or OHWI.
  void Save(const std::string& name, const std::vector<int64_t>& shape,
            const std::string& bytes) {
    shell_.Write(name, cli::NpyHeader({'u', 1}, shape) + bytes);
  }

  // A model that returns its input, as the fake device does.
  void SaveIdentityModel() {
    Save("x.npy", {3, 2, 2, 1}, "abcdefghijkl");
    Save("w.npy", {1, 1, 1, 1}, "\1");
    ASSERT_EQ(Qconv("convolve --input=x.npy --layout=NHWC --weights=w.npy "
                    "--weights_layout=OHWI --output=y.npy --save_model=m.qconv")
                  .exit_code,
              0);
  }
};

TEST_F(LoadTest, PrintsATableAndWritesAPage) {
  const ShellResult result =
      Qconv("load --verify --requests=20 --concurrency=1,3 --html=page.html");
  EXPECT_EQ(result.exit_code, 0) << result.err;
  EXPECT_THAT(result.out, AllOf(ContainsRegex("\nconcurrency 3 +20 +0 "),
                                HasSubstr("Verified 40 replies")));
  EXPECT_THAT(shell_.Read("page.html"),
              HasSubstr("Latency against throughput"));
}

TEST_F(LoadTest, EveryRpcIsVerifiedInBothLoopsAcrossReconnections) {
  for (const char* rpc : {"Convolve", "Run", "RunStream"}) {
    for (const char* more : {"--workload=small_binary --concurrency=8",
                             "--channels=6,4 --groups=2 --stride=2 --size=9,7 "
                             "--batch=2 --rate=2000 --priority=HIGH"}) {
      const Report report =
          Load(absl::StrCat("--verify --vary_shapes --requests=50 "
                            "--threads=3 --connections=2 "
                            "--reconnect_every=7 --rpc=",
                            rpc, " ", more));
      EXPECT_EQ(report.rpc(), rpc);
      EXPECT_EQ(report.steps(0).succeeded(), 50) << rpc << " " << more;
      EXPECT_GT(report.steps(0).compute_ms().mean(), 0);
      EXPECT_THAT(report.steps(0).devices(), ElementsAre("cpu"));
    }
  }
}

TEST_F(LoadTest, VerifiesBatchesInSharedMemory) {
  server::Options options;
  options.listen = "127.0.0.1:0";
  options.shared_memory.enabled = true;
  server_ = server::Server::Start(options).value();
  for (const char* more :
       {"--rpc=Run --concurrency=8 --vary_shapes",
        "--rpc=RunStream --rate=2000 --workload=small_binary"}) {
    const Report report = Load(absl::StrCat(
        "--shared_memory --verify --batch=3 --threads=3 --requests=50 ", more));
    EXPECT_EQ(report.steps(0).succeeded(), 50) << more;
    EXPECT_THAT(report.workload(), HasSubstr("3 images a request"));
  }
  UseFakeDevice(options);
  Save("x.npy", {1, 2, 2, 1}, "abcd");
  const Report report = Load(
      "--shared_memory --verify --channels=1,1 --input=x.npy --requests=5", 1);
  EXPECT_EQ(report.steps(0).wrong(), 5);
}

TEST_F(LoadTest, RunsAHeldModelWithoutItsFile) {
  SaveIdentityModel();
  ASSERT_EQ(Qconv("models create m.qconv --name=held").exit_code, 0);
  for (const char* inputs : {"--size=3,4", "--input=x.npy"}) {
    const Report report =
        Load(absl::StrCat("--model_name=held --batch=2 --requests=5 ", inputs));
    EXPECT_EQ(report.steps(0).succeeded(), 5);
    EXPECT_EQ(report.workload(), "held, 2 images a request");
    EXPECT_THAT(report.date(), testing::MatchesRegex("[-0-9]{10}T[:0-9]{8}Z"));
    EXPECT_EQ(report.server_version(), report.client_version());
    EXPECT_THAT(report.hardware(0), testing::StartsWith("cpu: "));
  }
}

TEST_F(LoadTest, RunsAModelFileOnRealInputs) {
  SaveIdentityModel();
  ASSERT_EQ(Qconv("models create m.qconv --name=held").exit_code, 0);
  FakeDevice* device = nullptr;
  for (const char* more : {"--model_name=held", "--rpc=Convolve", ""}) {
    if (*more == '\0') device = &UseFakeDevice();
    const Report report = Load(absl::StrCat(
        "--model=m.qconv --input=x.npy --verify --requests=3 --concurrency=1 ",
        more));
    EXPECT_EQ(report.steps(0).succeeded(), 3) << more;
  }
  // The first prepares the server.
  EXPECT_THAT(device->batches(), testing::UnorderedElementsAre(
                                     ElementsAre('a'), ElementsAre('a'),
                                     ElementsAre('e'), ElementsAre('i')));
}

TEST_F(LoadTest, EveryTargetGetsTheModelAndRequests) {
  SaveIdentityModel();
  const FakeDevice& first = UseFakeDevice();
  const std::unique_ptr<server::Server> other = std::move(server_);
  const FakeDevice& second = UseFakeDevice();
  Save("x.npy", {1, 2, 2, 1}, "abcd");
  const Report report = Load(absl::StrCat(
      "--model=m.qconv --input=x.npy --verify --requests=1000 --target=",
      other->address(), ",", server_->address()));
  EXPECT_EQ(report.steps(0).succeeded(), 1000);
  EXPECT_GT(first.batches().size(), 1);
  EXPECT_GT(second.batches().size(), 1);
}

TEST_F(LoadTest, AWrongReplyFailsTheTestWhateverTheErrorRate) {
  UseFakeDevice();
  Save("x.npy", {1, 2, 2, 1}, "abcd");
  const std::string flags =
      "--channels=1,1 --input=x.npy --requests=5 --max_error_rate=1 ";
  EXPECT_EQ(Load(flags).steps(0).succeeded(), 5);
  for (const char* rpc : {"Convolve", "Run", "RunStream"}) {
    const Report report = Load(absl::StrCat(flags, "--verify --rpc=", rpc), 1);
    EXPECT_EQ(report.steps(0).wrong(), 5);
    EXPECT_THAT(report.failure(), HasSubstr("differs from the reference"));
  }
}

TEST_F(LoadTest, ExitsWith5PastALimit) {
  EXPECT_THAT(Load("--requests=5 --max_p99=1ns", 5).failure(),
              HasSubstr("p99 is"));
  for (const std::string rpc : {"Run", "RunStream"}) {
    const std::string flags =
        "--requests=5 --threads=2 --timeout=1ns --rpc=" + rpc;
    const Report report = Load(flags, 5);
    ASSERT_EQ(report.steps(0).errors_size(), 1);
    EXPECT_EQ(report.steps(0).errors(0).code(), "DEADLINE_EXCEEDED");
    EXPECT_EQ(Load(flags + " --max_error_rate=1").steps(0).failed(), 5);
  }
}

TEST_F(LoadTest, SearchesForARate) {
  const Report report = Load("--requests=10 --find_rate --max_p99=1h");
  EXPECT_GT(report.steps_size(), 2);
  EXPECT_EQ(report.highest_rate(), report.steps().rbegin()->rate());
}

TEST_F(LoadTest, BadFlagsAreNamed) {
  Save("x.npy", {1, 2, 2, 1}, "abcd");
  const struct {
    std::string flags;
    int exit_code;
    std::string words;
  } cases[] = {
      {"--rate=nan", 2, "--rate"},
      {"--concurrency=2,0", 2, "--concurrency"},
      {"--duration=inf", 2, "--duration"},
      {"--workload=vgg", 2, "resnet50"},
      {"--find_rate", 2, "--max_p99"},
      {"--size=8", 2, "--channels, --model or --model_name"},
      {"--model_name=absent", 3, "no model with the name"},
      {"--model_name=held --verify", 3, "as --model"},
      {"--timeout=inf", 3, "--timeout"},
      {"--channels=4,6 --groups=4", 3, "groups"},
      {"--channels=2,2 --input=x.npy", 3, "shape"},
      {"--channels=1,1 --input=x.npy --batch=2", 3, "a batch of 2"},
      {"--model=missing.qconv", 3, "missing.qconv"},
      {"--threads=0", 2, "--threads"},
      {"--shared_memory --rpc=Convolve", 3, "no shared memory"},
      {"--device=abacus", 3, "abacus"},
  };
  for (const auto& [flags, exit_code, words] : cases) {
    const ShellResult result = Qconv("load " + flags);
    EXPECT_EQ(result.exit_code, exit_code) << flags;
    EXPECT_THAT(result.err, HasSubstr(words));
  }
}

}  // namespace
}  // namespace qconv
