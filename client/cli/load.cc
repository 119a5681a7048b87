#include "client/cli/load.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <iostream>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/printable.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "client/cli/files.h"
#include "client/cli/report.h"
#include "client/cli/tensor_files.h"
#include "client/load/html.h"
#include "client/load/table.h"
#include "indicators/progress_bar.hpp"
#include "qconv/model_file.h"

namespace qconv::cli {
namespace {

std::atomic<bool> interrupted = false;

// The first signal ends the test with a report, and a second one without.
void Interrupt(int signal) {
  interrupted = true;
  std::signal(signal, SIG_DFL);
}

LayerShape LayerOf(const LoadFlags& flags) {
  return {.network = "",
          .height = flags.size.front(),
          .width = flags.size.back(),
          .in_channels = flags.channels.front(),
          .out_channels = flags.channels.back(),
          .kernel_h = flags.kernel,
          .kernel_w = flags.kernel,
          .stride = flags.stride,
          .pad = flags.dilation * (flags.kernel - 1) / 2,
          .dilation = flags.dilation,
          .groups = flags.groups};
}

absl::StatusOr<std::vector<load::WeightedModel>> MakeModels(
    const LoadFlags& flags, load::Random& random) {
  std::vector<load::WeightedModel> models(1);
  if (!flags.model_file.empty()) {
    QCONV_ASSIGN_OR_RETURN(models[0].model, ReadModelFile(flags.model_file));
    // A test must not bind a name that others may rely on.
    models[0].model.clear_name();
    models[0].height = flags.size.front();
    models[0].width = flags.size.back();
  } else if (!flags.channels.empty()) {
    QCONV_ASSIGN_OR_RETURN(
        models[0], load::RandomLayer(LayerOf(flags), flags.binary, random));
  } else {
    models = load::BuiltInModels(flags.workload, random);
  }
  return models;
}

// `model` is a Model or a ModelInfo.
absl::StatusOr<load::InputOptions> InputsFor(const LoadFlags& flags,
                                             const auto& model) {
  load::InputOptions options = flags.inputs;
  const std::vector<std::string>& files = flags.input_files;
  if (files.empty()) return options;
  if (std::ssize(files) != model.inputs_size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--input: got ", files.size(), ", expected ", model.inputs_size()));
  }
  for (int i = 0; i < model.inputs_size(); ++i) {
    const v1::TensorInfo& info = model.inputs(i);
    QCONV_ASSIGN_OR_RETURN(options.real.emplace_back(),
                           ReadTensor(files[i], info.layout(),
                                      ChannelCount(info), info.bit_order()));
  }
  return options;
}

// --timeout may be as short as one request.
CallOptions SetUpCall(const Session& session) {
  return {
      .deadline = absl::Now() + std::max(session.timeout, absl::Seconds(10)),
      .wait_for_ready = session.wait};
}

absl::StatusOr<load::Workload> HeldWorkload(const Session& session,
                                            const LoadFlags& flags,
                                            load::Random& random) {
  if (flags.inputs.verify) {
    return absl::InvalidArgumentError(
        "--verify needs the model's file too, as --model");
  }
  v1::GetModelRequest request;
  request.set_model_name(flags.rpc.model_name);
  QCONV_ASSIGN_OR_RETURN(const v1::ModelInfo model,
                         session.client.GetModel(request, SetUpCall(session)));
  QCONV_ASSIGN_OR_RETURN(const load::InputOptions inputs,
                         InputsFor(flags, model));
  QCONV_ASSIGN_OR_RETURN(
      load::Workload workload,
      load::Workload::ForHeldModel(model, flags.size.front(), flags.size.back(),
                                   inputs, random));
  if (flags.rpc.shared_memory && workload.samples[0].output_bytes.empty()) {
    return absl::InvalidArgumentError(
        "--shared_memory needs the model's file too, as --model, since the "
        "size of its outputs is open");
  }
  return workload;
}

absl::StatusOr<load::Workload> MakeWorkload(const Session& session,
                                            const LoadFlags& flags) {
  load::Random random(flags.campaign.step.seed);
  if (flags.model_file.empty() && !flags.rpc.model_name.empty()) {
    return HeldWorkload(session, flags, random);
  }
  QCONV_ASSIGN_OR_RETURN(std::vector<load::WeightedModel> models,
                         MakeModels(flags, random));
  QCONV_ASSIGN_OR_RETURN(const load::InputOptions inputs,
                         InputsFor(flags, models[0].model));
  return load::Workload::Create(std::move(models), inputs, random);
}

std::string WorkloadName(const LoadFlags& flags,
                         const load::Workload& workload) {
  if (!flags.model_file.empty()) return flags.model_file;
  if (!flags.rpc.model_name.empty()) return flags.rpc.model_name;
  if (flags.channels.empty()) return flags.workload;
  LayerShape layer = LayerOf(flags);
  if (!flags.input_files.empty()) {
    layer.height = workload.samples[0].inputs[0].shape(1);
    layer.width = workload.samples[0].inputs[0].shape(2);
  }
  return absl::StrCat(flags.binary ? "binary " : "int8 ", layer.Name());
}

// What a reader needs to turn requests a second into images.
std::string RequestForm(const LoadFlags& flags,
                        const load::Workload& workload) {
  const int64_t images = workload.samples[0].inputs[0].shape(0);
  return absl::StrCat(
      images > 1 ? absl::StrCat(", ", images, " images a request") : "",
      flags.rpc.shared_memory ? ", in shared memory" : "");
}

std::string_view RpcName(load::Rpc rpc) {
  if (rpc == load::Rpc::kConvolve) return "Convolve";
  return rpc == load::Rpc::kRun ? "Run" : "RunStream";
}

// Bounds the memory of an open loop whose server falls behind.
int64_t MaxInFlight(const load::Workload& workload,
                    const load::RpcOptions& rpc) {
  constexpr int64_t kMaxRequests = 10'000;
  constexpr int64_t kMaxBytes = int64_t{1} << 30;
  int64_t largest = 1;
  for (const load::Sample& sample : workload.samples) {
    int64_t bytes = rpc.rpc == load::Rpc::kConvolve
                        ? workload.models[sample.model].ByteSizeLong()
                        : 0;
    if (rpc.shared_memory) {
      for (const int64_t room : sample.output_bytes) bytes += room;
    } else {
      for (const v1::Tensor& input : sample.inputs)
        bytes += input.data().size();
    }
    largest = std::max(largest, bytes);
  }
  return std::clamp<int64_t>(kMaxBytes / largest, 1, kMaxRequests);
}

absl::Status Prepare(const Session& session, load::RpcSender& sender) {
  QCONV_RETURN_IF_ERROR(sender.Open(SetUpCall(session)));
  // A device may have kernels to build.
  return sender.Prepare(session.client,
                        std::max(session.timeout, absl::Minutes(5)));
}

// What a reader needs to compare the report with another.
absl::Status DescribeSetting(const Session& session, load::Report& report) {
  QCONV_ASSIGN_OR_RETURN(const v1::ServerInfo server,
                         session.client.GetServerInfo({}, SetUpCall(session)));
  report.set_date(
      absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(), absl::UTCTimeZone()));
  report.set_client_version(kVersion);
  report.set_server_version(Printable(server.version()));
  for (const v1::DeviceInfo& device : server.devices()) {
    report.add_hardware(Printable(absl::StrCat(
        device.id(), ": ", device.name(), " (", device.instruction_set(),
        ", parallelism ", device.parallelism(), ")")));
  }
  return absl::OkStatus();
}

// With a progress bar on a terminal, which is gone afterwards.
std::optional<load::Step> RunStep(load::Sender& sender,
                                  const load::StepOptions& options,
                                  bool is_warmup) {
  if (interrupted) return std::nullopt;
  if (isatty(STDERR_FILENO) == 0) {
    return load::Generate(sender, options,
                          [](const load::Progress&) { return !interrupted; });
  }
  namespace option = indicators::option;
  const std::string name =
      options.rate > 0 ? absl::StrCat(load::Figure(options.rate), "/s")
                       : absl::StrCat("concurrency ", options.max_in_flight);
  indicators::ProgressBar bar(
      option::BarWidth(20), option::Stream(std::cerr), option::End("] "),
      option::PrefixText(name + (is_warmup ? " (warm-up) " : " ")));
  load::Step step =
      load::Generate(sender, options, [&bar](const load::Progress& progress) {
        bar.set_option(option::PostfixText(absl::StrFormat(
            "%d ok, %d failed", progress.succeeded, progress.failed)));
        // At 100 the bar would end its line.
        bar.set_progress(static_cast<size_t>(99 * progress.fraction));
        return !interrupted;
      });
  std::cerr << "\r\033[K";  // Erases the line.
  return step;
}

absl::Status Publish(const Session& session, const LoadFlags& flags,
                     const load::Report& report) {
  if (session.json) {
    QCONV_RETURN_IF_ERROR(PrintJson(report));
  } else {
    std::cout << load::FormatTable(report);
  }
  for (const std::string& warning : load::Warnings(report)) {
    std::cerr << "qconv: warning: " << warning << '\n';
  }
  if (flags.html.empty()) return absl::OkStatus();
  return WriteFile(flags.html, {load::FormatHtml(report)});
}

}  // namespace

absl::Status Load(const Session& session, const LoadFlags& flags) {
  if (session.timeout > kLongestLoadTime) {
    return absl::InvalidArgumentError(
        absl::StrCat("--timeout: got ", session.timeout, ", expected at most ",
                     kLongestLoadTime));
  }
  std::vector<std::string> kept = session.credential_files;
  kept.push_back(flags.model_file);
  kept.insert(kept.end(), flags.input_files.begin(), flags.input_files.end());
  QCONV_RETURN_IF_ERROR(CheckOutputs({&flags.html, 1}, kept));
  QCONV_ASSIGN_OR_RETURN(const load::Workload workload,
                         MakeWorkload(session, flags));
  ClientOptions client_options = session.options;
  if (!flags.retries) client_options.max_attempts = 1;
  load::RpcOptions rpc = flags.rpc;
  rpc.connections = flags.connections.value_or(flags.threads);
  load::RpcSender rpc_sender(workload, rpc, [&] {
    return std::make_unique<Client>(session.target, client_options);
  });
  QCONV_RETURN_IF_ERROR(Prepare(session, rpc_sender));
  load::ThreadedSender sender(rpc_sender, flags.threads);

  load::Campaign campaign = flags.campaign;
  campaign.step.timeout = absl::ToChronoNanoseconds(session.timeout);
  campaign.step.max_in_flight = MaxInFlight(workload, rpc);
  load::Report report;
  QCONV_RETURN_IF_ERROR(DescribeSetting(session, report));
  report.set_target(Printable(session.target));
  report.set_workload(Printable(WorkloadName(flags, workload)) +
                      RequestForm(flags, workload));
  report.set_rpc(RpcName(flags.rpc.rpc));
  report.set_verified(flags.inputs.verify);

  std::signal(SIGINT, Interrupt);
  std::signal(SIGTERM, Interrupt);
  absl::Status verdict = load::RunCampaign(
      campaign,
      [&sender](const load::StepOptions& options, bool is_warmup) {
        return RunStep(sender, options, is_warmup);
      },
      report);
  if (interrupted && !absl::IsDataLoss(verdict)) {
    verdict = absl::CancelledError("interrupted");
    report.set_failure(verdict.message());
  }
  verdict.Update(Publish(session, flags, report));
  return verdict;
}

}  // namespace qconv::cli
