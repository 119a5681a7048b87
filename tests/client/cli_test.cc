// The `qconv` command against a real server.

#include <cstdint>
#include <cstring>
#include <filesystem>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "client/cli/npy.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "qconv/v1/model.pb.h"
#include "tests/client/with_server.h"

namespace qconv {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::Not;

template <typename T>
constexpr cli::Dtype kDtype = {
    std::is_floating_point_v<T> ? 'f' : (std::is_signed_v<T> ? 'i' : 'u'),
    sizeof(T)};
template <>
constexpr cli::Dtype kDtype<_Float16> = {'f', 2};

// A NumPy bool, which std::vector<bool> does not store as a byte.
enum Bool : uint8_t { kNo, kYes };
template <>
constexpr cli::Dtype kDtype<Bool> = {'b', 1};

constexpr char kLayer[] =
    "convolve --input=x.npy --layout=NHWC --weights=w.npy "
    "--weights_layout=OHWI --output=y.npy ";
constexpr char kRun[] = "run --model=m.qconv --input=x.npy --output=y.npy";

class CliTest : public WithServer {
 protected:
  CliTest() {
    Save<int8_t>("x.npy", {1, 3, 3, 1}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
    // Alone, it gives 8, 11, 17, 20.
    Save<int8_t>("w.npy", {1, 2, 2, 1}, {0, 2, 1, 0});
  }

  template <typename T>
  void Save(const std::string& name, const std::vector<int64_t>& shape,
            const std::vector<T>& values) {
    shell_.Write(name,
                 cli::NpyHeader(kDtype<T>, shape) +
                     std::string(reinterpret_cast<const char*>(values.data()),
                                 values.size() * sizeof(T)));
  }

  ShellResult Qconv(const std::string& arguments) const {
    return shell_.Run(
        absl::StrCat("rm -f y.npy; QCONV_TARGET=", server_->address(), " ",
                     DataFile("client/qconv"), " ", arguments));
  }

  // What a command that must succeed leaves in y.npy.
  template <typename T = int8_t>
  std::vector<T> Output(const std::string& arguments) {
    const ShellResult result = Qconv(arguments);
    if (result.exit_code != 0) {
      ADD_FAILURE() << arguments << ": " << result.err;
      return {};
    }
    const cli::Array array = cli::ReadNpy(shell_.Path("y.npy")).value();
    EXPECT_EQ(array.dtype.Name(), kDtype<T>.Name());
    shape_ = array.shape;
    std::vector<T> values(array.data.size() / sizeof(T));
    std::memcpy(values.data(), array.data.data(), array.data.size());
    return values;
  }

  template <typename T = int8_t>
  std::vector<T> Convolve(const std::string& flags) {
    return Output<T>(kLayer + flags);
  }

  void ExpectFailure(const std::string& arguments, int exit_code,
                     const std::string& message) const {
    const ShellResult result = Qconv(arguments);
    EXPECT_EQ(result.exit_code, exit_code) << arguments;
    EXPECT_THAT(result.err, HasSubstr(message)) << arguments;
    EXPECT_FALSE(std::filesystem::exists(shell_.Path("y.npy"))) << arguments;
  }

  void ExpectRefusal(const std::string& flags,
                     const std::string& message) const {
    ExpectFailure(kLayer + flags, 3, message);
  }

  // Of the last output.
  std::vector<int64_t> shape_;
};

TEST_F(CliTest, WindowFlags) {
  EXPECT_THAT(Convolve(""), ElementsAre(8, 11, 17, 20));
  EXPECT_THAT(shape_, ElementsAre(1, 2, 2, 1));
  EXPECT_THAT(Convolve("--flip_kernel"), ElementsAre(10, 13, 19, 22));
  EXPECT_THAT(Convolve("--strides=2,1"), ElementsAre(8, 11));
  EXPECT_THAT(Convolve("--dilations=2"), ElementsAre(13));
  EXPECT_THAT(Convolve("--pads=0,1,0,0"), ElementsAre(2, 8, 11, 8, 17, 20));
  EXPECT_THAT(Convolve("--pads=1 --strides=2"), ElementsAre(0, 2, 8, 20));
  EXPECT_THAT(Convolve("--auto_pad=same_upper --strides=2"),
              ElementsAre(8, 6, 16, 0));
}

TEST_F(CliTest, SumsWrapOnlyIfAsked) {
  using Limits = std::numeric_limits<int32_t>;
  Save<int32_t>("b.npy", {1}, {Limits::max()});
  const std::string flags = "--bias=b.npy --dilations=2 --output_type=INT32";
  EXPECT_THAT(Convolve<int32_t>(flags), ElementsAre(Limits::max()));
  EXPECT_THAT(Convolve<int32_t>(flags + " --wrap_sums"),
              ElementsAre(Limits::min() + 12));
}

TEST_F(CliTest, QuantizationFlags) {
  EXPECT_THAT(Convolve("--input_zero_point=-1"), ElementsAre(11, 14, 20, 23));
  EXPECT_THAT(Convolve("--weights_zero_point 1"), ElementsAre(-4, -5, -7, -8));
  EXPECT_THAT(Convolve("--input_zero_point=4 --activation=RELU"),
              ElementsAre(0, 0, 5, 8));
  EXPECT_THAT(Convolve("--output_scale=2"), ElementsAre(4, 6, 8, 10));
  EXPECT_THAT(Convolve("--output_scale=2 --rounding=GEMMLOWP"),
              ElementsAre(4, 6, 9, 10));
  EXPECT_THAT(
      Convolve("--rounding=GEMMLOWP --multipliers=1073741824 --shifts=2"),
      ElementsAre(16, 22, 34, 40));
  EXPECT_THAT(Convolve("--output_min=10 --output_max=18"),
              ElementsAre(10, 11, 17, 18));
  EXPECT_THAT(Convolve<uint8_t>("--output_type=uint8 --output_zero_point=200"),
              ElementsAre(208, 211, 217, 220));
  EXPECT_THAT(
      Convolve<float>(
          "--output_type=FLOAT32 --input_scale=0.5 --weights_scale=0.25"),
      ElementsAre(1, 1.375, 2.125, 2.5));
}

TEST_F(CliTest, PerChannelValuesFromFiles) {
  Save<uint8_t>("x.npy", {1, 1, 1, 2}, {10, 20});
  Save<int8_t>("w.npy", {2, 1, 1, 1}, {3, 4});
  Save<int32_t>("b.npy", {2}, {2, 4});
  // NumPy's default types.
  Save<double>("scales.npy", {2, 1, 1, 1}, {0.5, 0.25});
  Save<int64_t>("zeros.npy", {2}, {1, 2});
  EXPECT_THAT(
      Convolve<uint8_t>("--groups=2 --bias=b.npy --weights_scale=scales.npy "
                        "--weights_zero_point=zeros.npy"),
      ElementsAre(11, 11));
  ExpectRefusal("--weights_zero_point=scales.npy",
                "got 0.5, expected 32-bit integers");
}

TEST_F(CliTest, FullBiasInItsOwnLayout) {
  Save<int32_t>("b.npy", {1, 1, 2, 2}, {100, 200, 300, 400});
  EXPECT_THAT(Convolve<int32_t>("--bias=b.npy --bias_layout=NCHW "
                                "--output_type=INT32 --save_model=m.qconv"),
              ElementsAre(108, 211, 317, 420));
  EXPECT_THAT(Output<int32_t>(kRun), ElementsAre(108, 211, 317, 420));
}

TEST_F(CliTest, Nc4hw4FilesHaveFiveAxes) {
  Save<int8_t>("x.npy", {1, 1, 1, 2, 4}, {1, 2, 3, 99, 4, 5, 6, 99});
  Save<int8_t>("w.npy", {1, 1, 3, 1}, {1, 1, 1});
  const std::string command =
      "convolve --input=x.npy --layout=NC4HW4 --weights=w.npy "
      "--weights_layout=HWIO --output=y.npy --save_model=m.qconv";
  const auto expected = ElementsAre(6, 0, 0, 0, 15, 0, 0, 0);
  EXPECT_THAT(Output(command), expected);
  EXPECT_THAT(shape_, ElementsAre(1, 1, 1, 2, 4));
  EXPECT_THAT(Output(kRun), expected);
  Save<int8_t>("x.npy", {1, 3, 1, 1}, {1, 2, 3});
  ExpectFailure(command, 3, "expected (N, 1, H, W, 4)");
}

TEST_F(CliTest, FloatLayers) {
  Save<float>("x.npy", {1, 1, 3, 1}, {-4, 0.5, 8});
  Save<float>("w.npy", {1, 1, 1, 1}, {2});
  Save<float>("b.npy", {1}, {0.25});
  EXPECT_THAT(
      Convolve<float>("--bias=b.npy --activation=RELU6 --save_model=m.qconv"),
      ElementsAre(0, 1.25, 6));
  EXPECT_THAT(Output<float>(kRun), ElementsAre(0, 1.25, 6));

  Save<_Float16>("x.npy", {1, 1, 2, 1}, {-4, 3});
  ExpectRefusal("", "weights");
  Save<_Float16>("w.npy", {1, 1, 1, 1}, {2});
  const std::vector<_Float16> expected = {-8, 6};
  EXPECT_TRUE(Convolve<_Float16>("--save_model=m.qconv") == expected);
  EXPECT_TRUE(Output<_Float16>(kRun) == expected);
}

class BinaryCliTest : public CliTest {
 protected:
  // Together they give 2, 0, -2.
  BinaryCliTest() {
    Save<Bool>("x.npy", {1, 1, 4, 1}, {kYes, kNo, kNo, kYes});
    Save<Bool>("w.npy", {1, 1, 2, 1}, {kYes, kNo});
  }

  template <typename T = int32_t>
  std::vector<T> Binary(const std::string& flags) {
    return Convolve<T>("--binary " + flags);
  }
};

TEST_F(BinaryCliTest, PadModes) {
  EXPECT_THAT(Binary(""), ElementsAre(2, 0, -2));
  EXPECT_THAT(Binary("--pads=0,1,0,0"), ElementsAre(-1, 2, 0, -2));
  EXPECT_THAT(Binary("--pads=0,1,0,0 --pad_mode=PLUS_ONE"),
              ElementsAre(0, 2, 0, -2));
  EXPECT_THAT(Binary("--pads=0,1,0,0 --pad_mode=minus_one"),
              ElementsAre(-2, 2, 0, -2));
}

TEST_F(BinaryCliTest, Outputs) {
  EXPECT_THAT(Binary<float>("--output_type=FLOAT32 --scales=-0.25 --offsets=1"),
              ElementsAre(0.5, 1, 1.5));
  EXPECT_THAT(Binary<uint8_t>("--output_type=UINT8 --output_scale=0.5 "
                              "--output_zero_point=10 --output_max=13"),
              ElementsAre(13, 10, 6));
  EXPECT_THAT(Binary<Bool>("--output_type=BIT"), ElementsAre(kYes, kNo, kNo));
  EXPECT_THAT(
      Binary<Bool>("--output_type=BIT --zero_is_positive --save_model=m.qconv"),
      ElementsAre(kYes, kYes, kNo));
  EXPECT_THAT(Output<Bool>(kRun), ElementsAre(kYes, kYes, kNo));
  EXPECT_THAT(shape_, ElementsAre(1, 1, 3, 1));
}

TEST_F(BinaryCliTest, RunPacksInTheModelsBitOrder) {
  Binary("--save_model=m.qconv");
  v1::Model model;
  ASSERT_TRUE(model.ParseFromString(shell_.Read("m.qconv")));
  model.mutable_inputs(0)->set_bit_order(v1::BIT_ORDER_MSB_FIRST);
  shell_.Write("m.qconv", model.SerializeAsString());
  EXPECT_THAT(Output<int32_t>(kRun), ElementsAre(2, 0, -2));
}

TEST_F(BinaryCliTest, NumbersCountByTheirSigns) {
  Save<double>("w.npy", {1, 1, 2, 1}, {0.1, -7});
  Save<float>("x.npy", {1, 1, 3, 1}, {3, 0, -1});
  EXPECT_THAT(Binary(""), ElementsAre(2, 0));
  EXPECT_THAT(Binary("--zero_is_positive"), ElementsAre(0, 2));
  Save<uint8_t>("x.npy", {1, 1, 3, 1}, {127, 129, 128});
  EXPECT_THAT(Binary("--input_zero_point=128"), ElementsAre(-2, 2));
  Save<int64_t>("w.npy", {1, 1, 2, 1}, {1, 0});
  ExpectRefusal("--binary", "w.npy: got 0 at element 1");
}

TEST_F(BinaryCliTest, RefusesFlagsOfTheOtherLayer) {
  const std::string layer = kLayer;
  ExpectRefusal("", "w.npy: dtype: got bool, which needs --binary");
  ExpectFailure(layer + "--pad_mode=ZERO", 2, "--binary");
  ExpectFailure(layer + "--binary --activation=RELU", 2, "--activation");
}

TEST_F(CliTest, ModelsComeAndGo) {
  Convolve("--save_model=m.qconv");
  const std::string line = Qconv("models create m.qconv --name=corner").out;
  ASSERT_THAT(line, MatchesRegex("[0-9a-f]{64}\n"));
  const std::string id = line.substr(0, 64);
  EXPECT_THAT(Qconv("models list").out,
              AllOf(HasSubstr(id), HasSubstr("corner")));
  EXPECT_THAT(Qconv("models get corner").out,
              HasSubstr("input: int8 (-1, -1, -1, 1) NHWC"));
  EXPECT_THAT(Qconv("models get --json " + id).out,
              HasSubstr("\"node_count\": 1"));

  Save<int8_t>("two.npy", {2, 2, 2, 1}, {1, 2, 3, 4, 5, 6, 7, 8});
  const std::string run = "run --input=two.npy --output=y.npy ";
  EXPECT_THAT(Output(run + "--model_name=corner"), ElementsAre(7, 19));
  EXPECT_THAT(Output(run + "--model_id=" + id), ElementsAre(7, 19));

  EXPECT_EQ(Qconv("models delete corner").exit_code, 0);
  EXPECT_THAT(Qconv("models list").out, Not(HasSubstr(id)));
  ExpectFailure(run + "--model_name=corner", 3, "corner");
}

TEST_F(CliTest, ANameMovesAndIsDeletedAlone) {
  Convolve("--save_model=m.qconv");
  const std::string first = Qconv("models create m.qconv --name=prod").out;
  Convolve("--flip_kernel --save_model=m.qconv");
  Qconv("models create m.qconv --name=staging");
  const std::string run = "run --input=x.npy --output=y.npy --model_name=prod";
  EXPECT_THAT(Qconv("name staging prod").out, HasSubstr(first));
  EXPECT_EQ(Qconv("models delete staging").exit_code, 0);
  EXPECT_THAT(Output(run), ElementsAre(10, 13, 19, 22));
  EXPECT_EQ(Qconv("name " + first.substr(0, 64) + " prod").exit_code, 0);
  EXPECT_THAT(Output(run), ElementsAre(8, 11, 17, 20));
  ExpectFailure("name absent prod", 3, "absent");
}

TEST_F(CliTest, NamesReachTheTerminalAsText) {
  Convolve("--save_model=m.qconv");
  v1::Model model;
  ASSERT_TRUE(model.ParseFromString(shell_.Read("m.qconv")));
  const std::string name = "\x1b[2J\u009b[2J\u061c";
  model.set_name(name);
  model.set_outputs(0, name);
  model.mutable_nodes(0)->set_output(name);
  shell_.Write("m.qconv", model.SerializeAsString());
  const std::string id = Qconv("models create m.qconv").out.substr(0, 64);
  for (const std::string& command : std::vector<std::string>{
           "models list", "models list --json", "models get " + id,
           "name " + id + " other", "run --model=m.qconv --input=x.npy --times",
           "run --model=m.qconv --input=x.npy --output=a --output=b"}) {
    const ShellResult result = Qconv(command);
    EXPECT_THAT(result.out + result.err,
                AllOf(HasSubstr("[2J"), MatchesRegex("[ -~\n]*")))
        << command;
  }
}

TEST_F(CliTest, ADumpReplacesOnlyADump) {
  Convolve("--save_model=m.qconv");
  const std::string run = std::string(kRun) + " --dump=.";
  for (const auto& [file, content] :
       {std::pair("manifest.json", R"({"name": "my app"})"),
        std::pair("manifest.json", "{}"), std::pair("0001.npy", "mine")}) {
    shell_.Write(file, content);
    ExpectFailure(run, 3, absl::StrCat("would overwrite ./", file));
    EXPECT_EQ(shell_.Read(file), content);
    std::filesystem::remove(shell_.Path(file));
  }
  Output(run + " --accumulators=output");
  EXPECT_TRUE(std::filesystem::exists(shell_.Path("0001.accumulators.npy")));
  Output(run);
  EXPECT_FALSE(std::filesystem::exists(shell_.Path("0001.accumulators.npy")));
  EXPECT_EQ(Qconv("run --model=m.qconv --compare=.").exit_code, 0);
}

TEST_F(CliTest, NoOutputReplacesAnotherOfTheCommandsFiles) {
  Convolve("--save_model=m.qconv");
  const std::string run = "run --model=m.qconv --input=x.npy ";
  ASSERT_EQ(Qconv(run + "--dump=d").exit_code, 0);
  std::filesystem::create_symlink("x.npy", shell_.Path("link"));
  for (const std::string& command : std::vector<std::string>{
           run + "--output=./m.qconv", run + "--output=link",
           run + "--output=y.npy --accumulators=output=y.npy",
           run + "--output=d/0001.npy --compare=d",
           run + "--output=d/manifest.json --dump=d",
           absl::StrCat(kLayer, "--save_model=w.npy"),
           "load --model=m.qconv --html=m.qconv"}) {
    ExpectFailure(command, 3, "would overwrite");
  }
  EXPECT_EQ(Qconv(run + "--compare=d --output=/dev/null").exit_code, 0);
}

TEST_F(CliTest, RunExplainsFilesThatDoNotFit) {
  Convolve("--save_model=m.qconv");
  const std::string run = kRun;
  ExpectFailure(run + " --input=x.npy", 3, "--input: got 2, expected 1");
  Save<uint8_t>("x.npy", {1, 2, 2, 1}, {1, 2, 3, 4});
  ExpectFailure(run, 3, "got uint8 (1, 2, 2, 1) NHWC, expected int8");
  Save<int8_t>("x.npy", {2, 2, 1}, {1, 2, 3, 4});
  ExpectFailure(run, 3, "the first axis is the batch");
  const std::string model = shell_.Read("m.qconv");
  shell_.Write("m.qconv", model.substr(0, model.size() / 2));
  ExpectFailure(run, 3, "m.qconv: not a whole .qconv file");
  shell_.Write("m.qconv", model + model);
  ExpectFailure("models create m.qconv", 3, "digest");
  ExpectFailure("load --model=m.qconv", 3, "digest");
}

TEST_F(CliTest, UnusableInputsExitWith3) {
  ExpectRefusal("--bias=absent.npy", "absent.npy: No such file");
  ExpectRefusal("--strides=two", "--strides: got \"two\"");
  ExpectRefusal("--dilations=5", "kernel");
  ExpectRefusal("--device=abacus", "abacus");
  const std::string whole = shell_.Read("x.npy");
  shell_.Write("x.npy", whole.substr(0, whole.size() - 1));
  ExpectRefusal("",
                "x.npy: the file is cut off: got 8 bytes of data, expected 9");
  Save<double>("x.npy", {1, 1, 1, 1}, {1});
  ExpectRefusal("", "x.npy: dtype: got float64");
  Save<int8_t>("x.npy", {1, 1}, {1});
  ExpectRefusal("", "x.npy: shape: got (1, 1), expected the four axes of NHWC");
}

TEST_F(CliTest, OtherExitCodes) {
  const std::string layer = kLayer;
  ExpectFailure("", 2, "subcommand");
  ExpectFailure("convolve", 2, "--input is required");
  ExpectFailure("run --input=x.npy --output=y.npy", 2, "--model");
  ExpectFailure(layer + "--rounding=UP", 2, "GEMMLOWP");
  ExpectFailure(layer + "--bias ''", 2, "empty");
  ExpectFailure("info --timeout=soon", 2, "--timeout");
  ExpectFailure(layer + "--target=unix:absent", 4, "unix:absent");
  ExpectFailure("health --target=unix:absent --wait --timeout=50ms", 4,
                "unix:absent");
  ExpectFailure("run --model=m --input=x.npy --top=1 --mean=127.5", 2,
                "--mean");
  std::filesystem::create_directory(shell_.Path("folder"));
  const ShellResult result = Qconv(layer + "--save_model=folder");
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.err, HasSubstr("folder: cannot write"));
}

TEST_F(CliTest, SaysWhatItWaitsFor) {
  EXPECT_THAT(Qconv("health --target=unix:absent --wait --timeout=3s").err,
              AllOf(HasSubstr("waiting: "), HasSubstr("No such file")));
}

TEST_F(CliTest, DescribesItselfAndTheServer) {
  const ShellResult help = Qconv("--help");
  EXPECT_EQ(help.exit_code, 0);
  EXPECT_THAT(help.out, HasSubstr("Exit codes"));
  EXPECT_EQ(Qconv("health").out, "SERVING\n");
  EXPECT_THAT(Qconv("info").out,
              AllOf(HasSubstr("cpu"), HasSubstr("max_message_bytes")));
  EXPECT_THAT(Qconv("info --json").out, HasSubstr("\"default_device\""));
}

}  // namespace
}  // namespace qconv
