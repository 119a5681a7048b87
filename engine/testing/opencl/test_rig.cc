#include "engine/testing/opencl/test_rig.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "engine/graph/spec.h"
#include "engine/opencl/device_factory.h"
#include "engine/opencl/opencl_device.h"
#include "engine/opencl/runtime/api.h"
#include "engine/ops/conv/conv.h"
#include "engine/tensor/tensor.h"
#include "engine/testing/cases/random_layers.h"
#include "kernels/layers/any_layer.h"
#include "kernels/layers/conv.h"
#include "kernels/layers/types.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {
namespace {

struct CopyTile {
  std::string_view name;
  std::string_view body;
};

constexpr CopyTile kGoodTile = {"good",
                                "if (i < size) out[i] = in[i] * *weight;"};
constexpr CopyTile kWrongTile = {
    "wrong", "if (i < size) out[i] = in[i] + (i == size - 1);"};
constexpr CopyTile kUnbuildableTile = {"unbuildable", "abacus();"};
constexpr CopyTile kOverrunningTile = {
    "overrunning", "if (i <= size) out[i] = i < size ? in[i] : 0;"};
constexpr CopyTile kSlowTile = {
    "slow",
    "uint x = i; for (int n = 0; n < 100000; ++n) x = (x ^ x >> 7) * 77 + 1;"
    "if (i < size) out[i] = *weight == 1 ? in[i] : x;"
    "volatile uint kept = x;"};

class CopyLowering : public LayerLowering {
 public:
  explicit CopyLowering(std::vector<CopyTile> tiles, uint8_t weight = 1)
      : tiles_(std::move(tiles)), weight_(weight) {}

  int64_t constant_bytes() const override { return 1; }
  std::vector<std::vector<uint8_t>> Constants() const override {
    return {{weight_}};
  }
  int tile_count() const override { return static_cast<int>(tiles_.size()); }
  std::string KernelName(int tile) const override {
    return std::string(tiles_[tile].name);
  }
  ProgramSource Source(int tile) const override {
    return {.text = absl::StrCat(
                "kernel void run(global char* in, global char* out, "
                "global char* weight, int size) { int i = get_global_id(0);",
                tiles_[tile].body, "}")};
  }
  Launch LaunchFor(int /*tile*/, const Geometry& geometry,
                   int64_t batch) const override {
    const int64_t size = batch * geometry.output.elements();
    return {.global = {static_cast<size_t>(RoundUp(size, 16)), 1, 1},
            .local = {16, 1, 1},
            .scalars = {static_cast<int32_t>(size)}};
  }

 private:
  const std::vector<CopyTile> tiles_;
  const uint8_t weight_;
};

class JoiningLowering : public CopyLowering {
 public:
  JoiningLowering() : CopyLowering({{"joined", ""}}) {}

  int Claim(std::span<const Follower> followers) override {
    return !followers.empty() && followers.front().own_input == 1 ? 1 : 0;
  }
  ProgramSource Source(int /*tile*/) const override {
    return {.text =
                "kernel void run(global char* in, global char* other, "
                "global char* out, global char* weight, int size) {"
                "int i = get_global_id(0);"
                "if (i < size) out[i] = sub_sat(other[i], in[i]); }"};
  }
};

template <const CopyTile&... kTiles>
constexpr Variant CopyVariant(std::string_view name, bool needs_self_check) {
  return {name, [](const DeviceTraits&) { return true; },
          [](const Layer&, const DeviceTraits&) -> std::unique_ptr<Lowering> {
            return std::make_unique<CopyLowering>(std::vector{kTiles...});
          },
          needs_self_check};
}

struct Fault {
  cl_int code = CL_SUCCESS;
  int times = 0;
};

struct State {
  std::map<std::string, Fault> faults;
  std::map<std::string, int> calls;
  std::map<cl_mem, int64_t> buffers;
  int64_t peak_bytes = 0;
  cl_device_type device_type = CL_DEVICE_TYPE_GPU;
  std::set<cl_command_queue> launching;
  int64_t peak_launching = 0;
};

std::mutex state_mutex;
State state;

const Api& RealApi() {
  static const Api kApi = Api::Load().value();
  return kApi;
}

// Counts a call and returns the code that it must fail with, if any.
cl_int Intercept(const std::string& function) {
  const std::lock_guard lock(state_mutex);
  ++state.calls[function];
  Fault& fault = state.faults[function];
  return fault.times-- > 0 ? fault.code : CL_SUCCESS;
}

// Of the last argument, where a function that returns no code puts it.
template <typename Result, typename... Arguments>
Result Failure(cl_int code, Arguments... arguments) {
  if constexpr (std::is_same_v<Result, cl_int>) {
    return code;
  } else {
    *std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...)) = code;
    return nullptr;
  }
}

cl_int PosedDeviceInfo(cl_device_id device, cl_device_info name, size_t size,
                       void* value, size_t* needed) {
  const cl_int code =
      RealApi().clGetDeviceInfo(device, name, size, value, needed);
  const std::lock_guard lock(state_mutex);
  if (name == CL_DEVICE_TYPE)
    *static_cast<cl_device_type*>(value) = state.device_type;
  return code;
}

cl_mem CreateCountedBuffer(cl_context context, cl_mem_flags flags, size_t size,
                           void* host, cl_int* code) {
  cl_mem buffer = RealApi().clCreateBuffer(context, flags, size, host, code);
  const std::lock_guard lock(state_mutex);
  if ((flags & CL_MEM_ALLOC_HOST_PTR) == 0)
    state.buffers[buffer] = static_cast<int64_t>(size);
  int64_t total = 0;
  for (const auto& [memory, bytes] : state.buffers) total += bytes;
  state.peak_bytes = std::max(state.peak_bytes, total);
  return buffer;
}

cl_int ReleaseCountedBuffer(cl_mem buffer) {
  const std::lock_guard lock(state_mutex);
  state.buffers.erase(buffer);
  return RealApi().clReleaseMemObject(buffer);
}

void CountLaunch(cl_command_queue queue) {
  const std::lock_guard lock(state_mutex);
  state.launching.insert(queue);
  state.peak_launching =
      std::max(state.peak_launching, std::ssize(state.launching));
}

cl_int FinishCountedLaunches(cl_command_queue queue) {
  const cl_int code = RealApi().clFinish(queue);
  const std::lock_guard lock(state_mutex);
  state.launching.erase(queue);
  return code;
}

const Api& ObservedApi() {
  static const Api kApi = [] {
    Api api = RealApi();
    api.clGetDeviceInfo = PosedDeviceInfo;
    api.clCreateBuffer = CreateCountedBuffer;
    api.clReleaseMemObject = ReleaseCountedBuffer;
    api.clEnqueueNDRangeKernel = [](cl_command_queue queue, auto... rest) {
      CountLaunch(queue);
      return RealApi().clEnqueueNDRangeKernel(queue, rest...);
    };
    api.clFinish = FinishCountedLaunches;
    return api;
  }();
  return kApi;
}

}  // namespace

constexpr Variant kGood = CopyVariant<kGoodTile>("good", false);
constexpr Variant kChecked = CopyVariant<kGoodTile>("checked", true);
constexpr Variant kWrong = CopyVariant<kWrongTile>("wrong", true);
constexpr Variant kUnbuildable =
    CopyVariant<kUnbuildableTile>("unbuildable", false);
constexpr Variant kOverrunning =
    CopyVariant<kOverrunningTile>("overrunning", false);
constexpr Variant kJoining = {
    "joining", [](const DeviceTraits&) { return true; },
    [](const Layer& layer, const DeviceTraits&) -> std::unique_ptr<Lowering> {
      if (!std::holds_alternative<Int8Conv>(layer)) return nullptr;
      return std::make_unique<JoiningLowering>();
    },
    true};
constexpr Variant kMispacked = {
    "mispacked", [](const DeviceTraits&) { return true; },
    [](const Layer&, const DeviceTraits&) -> std::unique_ptr<Lowering> {
      return std::make_unique<CopyLowering>(std::vector{kGoodTile}, 2);
    },
    true};
constexpr Variant kTiled =
    CopyVariant<kSlowTile, kWrongTile, kUnbuildableTile, kGoodTile>("tiled",
                                                                    false);

testing::RandomCase CopyCase(int64_t width, int64_t batch) {
  static constexpr std::array<uint8_t, 1> kOne = {1};
  testing::RandomCase test;
  std::vector<uint8_t>& bytes = *test.storage.emplace_back(
      std::make_unique<std::vector<uint8_t>>(batch * width));
  std::ranges::generate(bytes, std::minstd_rand(batch + width));
  const TensorInfo input = {.data_type = DataType::kInt8,
                            .shape = {batch, 1, width, 1},
                            .layout = Layout::kNhwc};
  const TensorInfo weights = {.data_type = DataType::kInt8,
                              .shape = {1, 1, 1, 1},
                              .layout = Layout::kOhwi};
  test.spec =
      SingleLayerModel(input, ConvSpec{.weights = TensorView{weights, kOne}});
  test.inputs = {{input, bytes}};
  test.description = absl::StrCat(batch, " rows of ", width);
  return test;
}

RigTest::RigTest() {
  const std::lock_guard lock(state_mutex);
  state = {};
}

const Api& RigTest::RiggedApi() {
  static const Api kApi = [] {
    Api api;
#define QCONV_RIG(function)                                          \
  api.function = [](auto... arguments) {                             \
    using Result = decltype(ObservedApi().function(arguments...));   \
    const cl_int code = Intercept(#function);                        \
    return code == CL_SUCCESS ? ObservedApi().function(arguments...) \
                              : Failure<Result>(code, arguments...); \
  };
    QCONV_OPENCL_FUNCTIONS(QCONV_RIG)
#undef QCONV_RIG
    return api;
  }();
  return kApi;
}

void RigTest::PoseAsCpu() {
  const std::lock_guard lock(state_mutex);
  state.device_type = CL_DEVICE_TYPE_CPU;
}

std::unique_ptr<OpenClDevice> RigTest::Open(
    const std::vector<Variant>& variants, const OpenClOptions& options) {
  return std::move(
      CreateDevices(options, RiggedApi(), variants).value().front());
}

void RigTest::Fail(const std::string& function, cl_int code, int times) {
  const std::lock_guard lock(state_mutex);
  state.faults[function] = {code, times};
}

void RigTest::LoseDevice() {
  for (const char* function : {"clEnqueueFillBuffer", "clEnqueueNDRangeKernel",
                               "clEnqueueReadBuffer", "clEnqueueWriteBuffer"}) {
    Fail(function, CL_OUT_OF_RESOURCES, std::numeric_limits<int>::max());
  }
}

int RigTest::Calls(const std::string& function) {
  const std::lock_guard lock(state_mutex);
  return state.calls[function];
}

int64_t RigTest::PeakBufferBytes() {
  const std::lock_guard lock(state_mutex);
  return state.peak_bytes;
}

int64_t RigTest::PeakLaunchingQueues() {
  const std::lock_guard lock(state_mutex);
  return state.peak_launching;
}

std::string RigTest::Folder() {
  const std::string folder = absl::StrCat(
      ::testing::TempDir(), "qconv_",
      ::testing::UnitTest::GetInstance()->current_test_info()->name());
  std::filesystem::remove_all(folder);
  std::filesystem::create_directory(folder);
  return folder;
}

}  // namespace qconv::opencl
