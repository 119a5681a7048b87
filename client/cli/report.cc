#include "client/cli/report.h"

#include <algorithm>
#include <format>
#include <iostream>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "base/printable.h"
#include "base/sleep.h"
#include "base/status_macros.h"
#include "client/cli/npy.h"
#include "google/protobuf/json/json.h"

namespace qconv::cli {
namespace {

std::string Names(const v1::ModelInfo& model) {
  return Printable(absl::StrJoin(model.names(), ", "));
}

// Described is a Tensor or a TensorInfo.
template <typename Described>
std::string TypeAndShape(const Described& tensor) {
  std::string text = absl::StrCat(
      absl::AsciiStrToLower(absl::StripPrefix(
          v1::DataType_Name(tensor.data_type()), "DATA_TYPE_")),
      " ", ShapeText({tensor.shape().begin(), tensor.shape().end()}));
  if (tensor.layout() != v1::LAYOUT_UNSPECIFIED) {
    absl::StrAppend(&text, " ", ShortName(tensor.layout()));
  }
  return text;
}

std::string QuantizationText(const v1::Quantization& quantization) {
  if (quantization.scales_size() > 1 || quantization.zero_points_size() > 1) {
    return ", quantized per channel";
  }
  std::string text;
  for (const float scale : quantization.scales()) {
    // The shortest text that gives back the same float.
    text += std::format(", scale {}", scale);
  }
  for (const int32_t zero_point : quantization.zero_points()) {
    absl::StrAppend(&text, ", zero point ", zero_point);
  }
  return text;
}

void PrintRow(std::string_view label, const absl::AlphaNum& value) {
  std::cout << absl::StreamFormat("%-23s %s\n", label,
                                  Printable(value.Piece()));
}

void PrintTensors(
    std::string_view label,
    const google::protobuf::RepeatedPtrField<v1::TensorInfo>& tensors) {
  for (const v1::TensorInfo& info : tensors) {
    PrintRow(label, absl::StrCat(info.name(), ": ", Describe(info),
                                 QuantizationText(info.quantization())));
  }
}

double InMilliseconds(const google::protobuf::Duration& duration) {
  return 1e3 * static_cast<double>(duration.seconds()) +
         1e-6 * duration.nanos();
}

}  // namespace

std::string ShortName(v1::Layout layout) {
  return std::string(absl::StripPrefix(v1::Layout_Name(layout), "LAYOUT_"));
}

std::string Describe(const v1::Tensor& tensor) { return TypeAndShape(tensor); }
std::string Describe(const v1::TensorInfo& info) { return TypeAndShape(info); }

void Print(const v1::ModelInfo& model) {
  PrintRow("id", model.id());
  if (!model.names().empty()) PrintRow("names", Names(model));
  for (const v1::ModelVersion& version : model.versions()) {
    PrintRow("version", absl::StrCat(version.name(), "/", version.number()));
  }
  PrintTensors("input", model.inputs());
  PrintTensors("output", model.outputs());
  PrintRow("nodes", model.node_count());
  PrintRow("bytes", model.size_bytes());
  for (const std::string& warning : model.warnings())
    PrintRow("warning", warning);
}

void Print(const v1::ListModelsResponse& list) {
  // By name and version, with the models that have no name last.
  std::map<std::tuple<bool, std::string, int64_t, std::string>,
           const v1::ModelInfo*>
      rows;
  int width = 4;
  for (const v1::ModelInfo& model : list.models()) {
    const auto add = [&](const std::string& name, int64_t version) {
      const std::string text = name.empty() ? "-" : Printable(name);
      width = std::max(width, static_cast<int>(text.size()));
      rows[{name.empty(), text, version, model.id()}] = &model;
    };
    for (const v1::ModelVersion& version : model.versions()) {
      add(version.name(), version.number());
    }
    for (const std::string& name : model.names()) {
      if (std::ranges::count(model.versions(), name, &v1::ModelVersion::name) ==
          0) {
        add(name, 0);
      }
    }
    if (model.names().empty() && model.versions().empty()) add("", 0);
  }
  std::cout << absl::StreamFormat("%-*s  %7s %6s %11s  %s\n", width, "NAME",
                                  "VERSION", "NODES", "BYTES", "ID");
  for (const auto& [key, model] : rows) {
    const auto& [unnamed, name, version, id] = key;
    std::cout << absl::StreamFormat("%-*s  %7s %6d %11d  %s\n", width, name,
                                    version == 0 ? "-" : absl::StrCat(version),
                                    model->node_count(), model->size_bytes(),
                                    Printable(id));
  }
}

void Print(const v1::SetModelNameResponse& move) {
  ReportWarnings(move.model().warnings());
  PrintRow("id", move.model().id());
  PrintRow("names", Names(move.model()));
  if (!move.previous_model_id().empty()) {
    PrintRow("previous id", move.previous_model_id());
  }
}

void Print(const v1::ServerInfo& server) {
  PrintRow("version", server.version());
  for (const v1::DeviceInfo& device : server.devices()) {
    PrintRow("device",
             absl::StrCat(device.id(), device.id() == server.default_device()
                                           ? " (default)"
                                           : ""));
    PrintRow("  name", device.name());
    PrintRow("  instruction set", device.instruction_set());
    PrintRow("  parallelism", device.parallelism());
    for (const std::string& kernel : device.kernels())
      PrintRow("  kernel", kernel);
  }
  const google::protobuf::Reflection* const reflection =
      v1::Limits::GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> limits;
  reflection->ListFields(server.limits(), &limits);
  for (const google::protobuf::FieldDescriptor* limit : limits) {
    PrintRow(limit->name(), reflection->GetInt64(server.limits(), limit));
  }
}

void Print(const google::protobuf::RepeatedPtrField<v1::NodeTime>& times) {
  int width = 28;
  for (const v1::NodeTime& time : times) {
    width = std::max(width, static_cast<int>(time.kernel().size()));
  }
  std::cout << absl::StreamFormat("%9s  %-*s %s\n", "MS", width, "KERNEL",
                                  "NODES");
  double total = 0;
  for (const v1::NodeTime& time : times) {
    total += InMilliseconds(time.time());
    std::cout << absl::StreamFormat(
        "%9.3f  %-*s %s\n", InMilliseconds(time.time()), width,
        Printable(time.kernel()),
        Printable(absl::StrJoin(time.nodes(), " + ")));
  }
  std::cout << absl::StreamFormat("%9.3f  total\n", total);
}

absl::Status PrintJson(const google::protobuf::Message& message) {
  google::protobuf::json::PrintOptions options;
  options.add_whitespace = true;
  options.always_print_fields_with_no_presence = true;
  options.preserve_proto_field_names = true;
  std::string json;
  QCONV_RETURN_IF_ERROR(
      google::protobuf::json::MessageToJsonString(message, &json, options));
  std::cout << PrintableJson(json);
  return absl::OkStatus();
}

void ReportWarnings(
    const google::protobuf::RepeatedPtrField<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    std::cerr << "qconv: warning: " << Printable(warning) << '\n';
  }
}

void ReportOutput(std::string_view path, const v1::Tensor& tensor) {
  std::cerr << Printable(path) << ": " << Describe(tensor)
            << QuantizationText(tensor.quantization()) << '\n';
}

void ReportStats(const v1::Stats& stats) {
  std::cerr << absl::StreamFormat(
      "%s on %s: %.3f ms in a batch of %d, after %.3f ms in the queue\n",
      Printable(stats.kernel()), Printable(stats.device()),
      InMilliseconds(stats.compute_time()), stats.batch_size(),
      InMilliseconds(stats.queue_time()));
}

void ReportWaiting(const std::stop_token& stop, const Client& client) {
  absl::Status reported;
  while (SleepUnlessStopped(absl::Seconds(1), stop)) {
    const absl::Status health = client.CheckHealth({.stop_token = stop});
    if (!absl::IsUnavailable(health)) return;
    if (std::exchange(reported, health) == health) continue;
    std::cerr << "qconv: waiting: " << Printable(health.message()) << '\n';
  }
}

}  // namespace qconv::cli
