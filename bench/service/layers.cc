// Times layers as a client sees them: with gRPC, and with the copies to and
// from the device.

#include "workloads/layers.h"

#include <chrono>
#include <iostream>
#include <memory>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <variant>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "bench/counts.h"
#include "bench/options.h"
#include "bench/problem.h"
#include "bench/race.h"
#include "bench/service/modes.h"
#include "engine/support/worker_pool.h"
#include "proto/convert/convert.h"
#include "qconv/client.h"

ABSL_FLAG(std::vector<std::string>, batch,
          std::vector<std::string>({"1", "32"}), "For layers: batch sizes.");

namespace qconv::bench {
namespace {

constexpr int kLeastTimedCalls = 5;

void SetTensor(const TensorView& tensor, v1::Tensor* proto) {
  ToProto(tensor.info, proto);
  proto->set_data(tensor.data.data(), tensor.data.size());
}

// The fields that Conv and BinaryConv share.
template <typename Spec, typename Proto>
void SetConvolution(const Spec& spec, Proto* proto) {
  SetTensor(*spec.weights, proto->mutable_weights());
  v1::Window* const window = proto->mutable_window();
  const auto& [strides, dilations, pads, auto_pad] = spec.window;
  window->mutable_strides()->Assign(strides.begin(), strides.end());
  window->mutable_dilations()->Assign(dilations.begin(), dilations.end());
  window->mutable_pads()->Assign(pads.begin(), pads.end());
  proto->set_groups(spec.groups);
}

v1::Model ModelOf(const Problem& problem) {
  v1::Model model;
  v1::TensorInfo* const input = model.add_inputs();
  ToProto(problem.input().info, input);
  input->set_name("input");
  input->set_shape(0, -1);
  model.add_outputs("output");
  v1::Node* const node = model.add_nodes();
  node->add_inputs("input");
  node->set_output("output");
  if (const auto* const spec = std::get_if<ConvSpec>(&problem.layer())) {
    v1::Conv* const conv = node->mutable_conv();
    SetConvolution(*spec, conv);
    SetTensor(*spec->bias, conv->mutable_bias());
    const Quantization& output = spec->output.quantization;
    *conv->mutable_output()->mutable_quantization() =
        PerTensor(output.scales[0], output.zero_points[0]);
    conv->set_rounding(spec->rounding == Rounding::kGemmlowp
                           ? v1::ROUNDING_GEMMLOWP
                           : v1::ROUNDING_ONNXRUNTIME);
  } else {
    const auto& binary = std::get<BinaryConvSpec>(problem.layer());
    v1::BinaryConv* const conv = node->mutable_binary_conv();
    SetConvolution(binary, conv);
    conv->mutable_scales()->Assign(binary.scales.begin(), binary.scales.end());
    conv->mutable_offsets()->Assign(binary.offsets.begin(),
                                    binary.offsets.end());
    conv->mutable_output()->set_data_type(v1::DATA_TYPE_BIT);
  }
  return model;
}

struct Timing {
  double wall_seconds = 0;
  double compute_seconds = 0;
  double bytes = 0;
  std::string kernel;
};

class LayerBench {
 public:
  LayerBench(const std::string& address, Options options, std::string device)
      : client_(address, {.shared_memory = false}),
        options_(std::move(options)),
        device_(std::move(device)) {}

  absl::Status Run(std::span<const int> batches) const {
    QCONV_ASSIGN_OR_RETURN(const v1::ServerInfo info,
                           client_.GetServerInfo({}));
    for (const v1::DeviceInfo& device : info.devices()) {
      std::cout << device.id() << ": " << device.name() << '\n';
    }
    std::cout << "Medians of Run calls on " << device_
              << ", one at a time. Outputs equal those of cpu.\n";
    BuildKernels();
    for (const int batch : batches) {
      for (std::span rest(options_.layers); !rest.empty();) {
        size_t count = 1;
        while (count < rest.size() && rest[count].network == rest[0].network) {
          ++count;
        }
        QCONV_RETURN_IF_ERROR(RunTable(rest.first(count), batch));
        rest = rest.subspan(count);
      }
    }
    return absl::OkStatus();
  }

 private:
  // On every core. What fails here is reported when its row is timed.
  void BuildKernels() const {
    WorkerPool pool(static_cast<int>(std::thread::hardware_concurrency()));
    for (const LayerShape& shape : options_.layers) {
      pool.Post([this, &shape] {
        const absl::StatusOr<v1::RunRequest> request = MakeRequest(shape, 1);
        if (request.ok()) client_.Run(*request).IgnoreError();
      });
    }
  }

  absl::Status RunTable(std::span<const LayerShape> shapes, int batch) const {
    std::cout << "\n## " << shapes[0].network << ", batch " << batch << "\n\n"
              << "| Layer | Count | Tensors MB | Client's wall us "
                 "| Server's compute_time us | Kernel |\n"
              << "|---|--:|--:|--:|--:|---|\n";
    Timing total;
    int count = 0;
    for (const LayerShape& shape : shapes) {
      const absl::StatusOr<Timing> timing = Time(shape, batch);
      if (!timing.ok()) {
        return {timing.status().code(),
                absl::StrCat(shape.Name(), ": ", timing.status().message())};
      }
      PrintRow(shape.Name(), shape.count, *timing);
      count += shape.count;
      total.bytes += shape.count * timing->bytes;
      total.wall_seconds += shape.count * timing->wall_seconds;
      total.compute_seconds += shape.count * timing->compute_seconds;
    }
    PrintRow("**total**", count, total);
    return absl::OkStatus();
  }

  static void PrintRow(const std::string& name, int count, const Timing& row) {
    std::cout << absl::StreamFormat("| %s | %d | %.2f | %.0f | %.0f | %s |\n",
                                    name, count, 1e-6 * row.bytes,
                                    1e6 * row.wall_seconds,
                                    1e6 * row.compute_seconds, row.kernel)
              << std::flush;
  }

  absl::StatusOr<v1::RunRequest> MakeRequest(const LayerShape& shape,
                                             int batch) const {
    ProblemOptions options = options_.problem;
    if (shape.network.starts_with("binary"))
      options.input_type = DataType::kBit;
    const Problem problem(shape, batch, options);
    v1::CreateModelRequest creation;
    *creation.mutable_model() = ModelOf(problem);
    QCONV_ASSIGN_OR_RETURN(const v1::ModelInfo model,
                           client_.CreateModel(creation));
    v1::RunRequest request;
    request.set_model_id(model.id());
    request.set_device(device_);
    SetTensor(problem.input(), request.add_inputs());
    return request;
  }

  absl::StatusOr<Timing> Time(const LayerShape& shape, int batch) const {
    QCONV_ASSIGN_OR_RETURN(v1::RunRequest request, MakeRequest(shape, batch));
    QCONV_ASSIGN_OR_RETURN(const v1::RunResponse first, client_.Run(request));
    const std::string& output = first.outputs(0).data();

    std::vector<double> wall;
    std::vector<double> compute;
    for (double spent = 0;
         wall.size() < kLeastTimedCalls || spent < options_.seconds;) {
      const auto start = std::chrono::steady_clock::now();
      QCONV_ASSIGN_OR_RETURN(const v1::RunResponse reply, client_.Run(request));
      const std::chrono::duration<double> took =
          std::chrono::steady_clock::now() - start;
      spent += wall.emplace_back(took.count());
      compute.push_back(Seconds(reply.stats().compute_time()));
    }

    request.set_device("cpu");
    QCONV_ASSIGN_OR_RETURN(const v1::RunResponse on_cpu, client_.Run(request));
    if (output != on_cpu.outputs(0).data()) {
      return absl::DataLossError(first.stats().kernel() + " differs from cpu");
    }
    const size_t bytes = request.inputs(0).data().size() + output.size();
    return Timing{Median(std::move(wall)), Median(std::move(compute)),
                  static_cast<double>(bytes), first.stats().kernel()};
  }

  const Client client_;
  const Options options_;
  const std::string device_;
};

}  // namespace

absl::Status PrintLayers(Launcher& launcher, const std::string& device) {
  QCONV_ASSIGN_OR_RETURN(Options options, OptionsFromFlags());
  QCONV_ASSIGN_OR_RETURN(const std::vector<int> batches,
                         ParseCounts("batch", absl::GetFlag(FLAGS_batch)));
  const auto server = launcher.Server({});
  return LayerBench(server->address(), std::move(options), device).Run(batches);
}

}  // namespace qconv::bench
