// The command line of `qconv`: its flags, help and exit codes.

#include <algorithm>
#include <functional>
#include <iostream>
#include <limits>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/log/initialize.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/printable.h"
#include "base/status_macros.h"
#include "client/cli/commands.h"
#include "client/cli/connection_flags.h"
#include "client/cli/load.h"
#include "client/cli/report.h"

namespace qconv::cli {
namespace {

enum ExitCode {
  kSuccess = 0,
  kFailure = 1,
  kUsage = 2,
  kRefused = 3,
  kUnavailable = 4,
  kCheckFailed = 5
};

constexpr char kExitCodes[] = R"(Exit codes:
  0  success
  1  an output cannot be written, a wrong reply, or an internal failure
  2  a wrong command line
  3  an unusable file or value, or a request that the server refuses
  4  the server is unreachable, busy or too slow: trying again may work
  5  a run differs from a dump, or a load test is past its limit)";

constexpr char kConvolveFooter[] =
    R"(A LIST is numbers between commas, or a .npy file that holds them.

Example:
  qconv convolve --input=x.npy --layout=NHWC --weights=w.npy \
      --weights_layout=OHWI --pads=1 --output_type=INT32 --output=y.npy)";

ExitCode ExitCodeOf(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return kSuccess;
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kDeadlineExceeded:
    case absl::StatusCode::kCancelled:
      return kUnavailable;
    case absl::StatusCode::kUnknown:
    case absl::StatusCode::kInternal:
    case absl::StatusCode::kDataLoss:
      return kFailure;
    case absl::StatusCode::kAborted:
      return kCheckFailed;
    default:
      return RetryDelay(status) ? kUnavailable : kRefused;
  }
}

// A flag that takes the names of an enum, without their prefix and in any case:
// those in `values`, or all but UNSPECIFIED.
template <typename Enum>
CLI::Option* AddEnum(CLI::App* command, const std::string& flag, Enum& variable,
                     const std::string& help,
                     const std::vector<Enum>& values = {}) {
  const auto* const type = google::protobuf::GetEnumDescriptor<Enum>();
  const std::string prefix(
      absl::StripSuffix(type->value(0)->name(), "UNSPECIFIED"));
  std::vector<std::string> names;
  for (int i = 1; i < type->value_count(); ++i) {
    const auto value = static_cast<Enum>(type->value(i)->number());
    if (values.empty() || std::ranges::count(values, value) > 0) {
      names.emplace_back(absl::StripPrefix(type->value(i)->name(), prefix));
    }
  }
  const auto set = [&variable, type, prefix](const std::string& name) {
    variable =
        static_cast<Enum>(type->FindValueByName(prefix + name)->number());
  };
  return command->add_option_function<std::string>(flag, set, help)
      ->transform(CLI::IsMember(names, CLI::ignore_case).description(""))
      ->type_name(absl::StrJoin(names, "|"));
}

CLI::Option* AddText(CLI::App* command, const std::string& flag,
                     const std::string& type_name, std::string& variable,
                     const std::string& help) {
  // An unset shell variable must not quietly drop a bias or a scale.
  const auto not_empty = [](const std::string& text) {
    return std::string(text.empty() ? "the value is empty" : "");
  };
  return command->add_option(flag, variable, help)
      ->type_name(type_name)
      ->check(not_empty);
}

void AddQuantization(CLI::App* command, const std::string& prefix,
                     QuantizationFlags& flags) {
  AddText(command, prefix + "_scale", "LIST", flags.scale, "Default 1");
  AddText(command, prefix + "_zero_point", "LIST", flags.zero_point,
          "Default 0");
}

void AddDevice(CLI::App* command, std::string& device) {
  command
      ->add_option("--device", device,
                   "One that `qconv info` lists; default the server's choice")
      ->type_name("ID");
}

void AddPriority(CLI::App* command, v1::Priority& priority) {
  AddEnum(command, "--priority", priority, "In a busy server; default NORMAL");
}

void AddConnectionFlags(CLI::App* command, ConnectionFlags& flags) {
  AddText(command, "--target", "HOST:PORT", flags.target,
          "The server; or unix:PATH; or several between commas")
      ->envname("QCONV_TARGET")
      ->capture_default_str();
  command->add_flag("--tls", flags.tls,
                    "Encrypt; --tls_ca and --tls_cert imply it");
  AddText(command, "--tls_ca", "FILE", flags.tls_ca,
          "The authorities to trust; default the system's");
  CLI::Option* const cert =
      AddText(command, "--tls_cert", "FILE", flags.tls_cert,
              "This client's certificate, for mutual TLS");
  cert->needs(
      AddText(command, "--tls_key", "FILE", flags.tls_key, "Its private key")
          ->needs(cert));
  AddText(command, "--token_file", "FILE", flags.token_file,
          "Holds a bearer token");
}

// Comes after the other flags of `convolve`, some of which it excludes.
void AddBinaryFlags(CLI::App* command, ConvolveFlags& flags) {
  command->option_defaults()->group("Binary convolution");
  CLI::Option* const binary = command->add_flag(
      "--binary", flags.binary, "Convolve the signs of the input and weights");
  for (const char* name :
       {"--bias", "--flip_kernel", "--wrap_sums", "--activation",
        "--weights_scale", "--weights_zero_point", "--rounding",
        "--multipliers", "--shifts"}) {
    binary->excludes(name);
  }
  AddEnum(command, "--pad_mode", flags.pad_mode,
          "What a padded tap counts as; default ZERO")
      ->needs(binary);
  command
      ->add_flag("--zero_is_positive", flags.zero_is_positive,
                 "Zero is +1, in the input and in a BIT output")
      ->needs(binary);
  AddText(command, "--scales", "LIST", flags.scales,
          "The output is sum * scale + offset; default 1")
      ->needs(binary);
  AddText(command, "--offsets", "LIST", flags.offsets, "Default 0")
      ->needs(binary);
}

void AddConvolveFlags(CLI::App* command, ConvolveFlags& flags) {
  const std::vector activations = {v1::LAYOUT_NHWC, v1::LAYOUT_NCHW,
                                   v1::LAYOUT_NC4HW4};
  AddDevice(command, flags.device);
  AddPriority(command, flags.priority);

  command->option_defaults()->group("Tensors");
  AddText(command, "--input", "FILE", flags.input,
          "A 4-D .npy file: 8-bit, float, or bool with --binary")
      ->required();
  AddEnum(command, "--layout", flags.layout, "Of the input and the output",
          activations)
      ->required();
  AddText(
      command, "--weights", "FILE", flags.weights,
      "A 4-D .npy file: 8-bit, a float input's type, or signs with --binary")
      ->required();
  AddEnum(command, "--weights_layout", flags.weights_layout,
          "TFLite has OHWI; PyTorch and ONNX have OIHW",
          {v1::LAYOUT_OHWI, v1::LAYOUT_OIHW, v1::LAYOUT_HWIO})
      ->required();
  CLI::Option* const bias =
      AddText(command, "--bias", "FILE", flags.bias,
              "A .npy file of int32, or of a float input's type: one value an "
              "output channel, or the output's shape");
  AddEnum(command, "--bias_layout", flags.bias_layout,
          "Of a 4-D bias; default --layout", activations)
      ->needs(bias);
  AddText(command, "--output", "FILE", flags.output, "The .npy file to write")
      ->required();
  AddEnum(command, "--output_type", flags.output_type,
          "Default the input's, or with --binary INT32, the exact sums");
  AddText(command, "--save_model", "FILE", flags.save_model,
          "Also write the layer as a .qconv file, for `qconv run`");

  command->option_defaults()->group("Layer");
  AddText(command, "--strides", "LIST", flags.strides,
          "HEIGHT,WIDTH or one for both; default 1");
  AddText(command, "--dilations", "LIST", flags.dilations,
          "HEIGHT,WIDTH or one for both; default 1");
  AddText(command, "--pads", "LIST", flags.pads,
          "TOP,LEFT,BOTTOM,RIGHT or one for all; default 0");
  AddEnum(command, "--auto_pad", flags.auto_pad, "Instead of --pads");
  command
      ->add_option("--groups", flags.groups,
                   "Default 1; the input's channels for depthwise")
      ->check(
          CLI::Range(1, std::numeric_limits<int32_t>::max()).description(""));
  command->add_flag("--flip_kernel", flags.flip_kernel,
                    "Reverse both axes of the kernel");
  command->add_flag("--wrap_sums", flags.wrap_sums,
                    "Let sums wrap in 32 bits, as other runtimes' do");
  AddEnum(command, "--activation", flags.activation, "Default none");

  command->option_defaults()->group(
      "Quantization (one value, or one a channel)");
  AddQuantization(command, "--input", flags.input_quantization);
  AddQuantization(command, "--weights", flags.weights_quantization);
  AddQuantization(command, "--output", flags.output_quantization);

  command->option_defaults()->group("8-bit outputs");
  command->add_option("--output_min", flags.output_min,
                      "The lowest value, in quantized units");
  command->add_option("--output_max", flags.output_max,
                      "The highest value, in quantized units");
  AddEnum(command, "--rounding", flags.rounding,
          "Default ONNXRUNTIME; TFLite's reference has GEMMLOWP");
  AddText(command, "--multipliers", "LIST", flags.multipliers,
          "With --shifts, replaces the scales in a fixed-point rounding");
  AddText(command, "--shifts", "LIST", flags.shifts,
          "The factor is multiplier * 2^(shift - 31)");

  AddBinaryFlags(command, flags);
  command->footer(kConvolveFooter);
}

void AddColours(CLI::App* command, const std::string& flag,
                std::vector<double>& values, double least, double most,
                const std::string& help) {
  const auto set = [flag, &values](const std::vector<double>& given) {
    if (given.size() != 1 && given.size() != 3) {
      throw CLI::ValidationError(flag, "expected one number or three");
    }
    values = given;
  };
  command->add_option_function<std::vector<double>>(flag, set, help)
      ->delimiter(',')
      ->type_name("R,G,B")
      ->check(Between(least, most));
}

void AddRunFlags(CLI::App* command, RunFlags& flags) {
  CLI::App* const model = command->add_option_group("Model");
  AddText(model, "--model", "FILE", flags.model_file,
          "A .qconv file, sent if the server lacks it");
  AddText(model, "--model_id", "ID", flags.model_id,
          "A model that the server holds");
  AddText(model, "--model_name", "NAME", flags.model_name,
          "A model that the server holds");
  model->require_option(1)->footer("");
  command
      ->add_option("--input", flags.inputs,
                   "A .npy file whose first axis is the batch, or a JPEG, PNG "
                   "or BMP; one for each "
                   "input, by name or in order")
      ->type_name("[NAME=]FILE");
  AddColours(command, "--mean", flags.pictures.mean, 0, 1,
             "Subtracted from a picture's colours, which run from 0 to 1; "
             "default torchvision's");
  AddColours(command, "--std", flags.pictures.std, 1e-6, 1e6,
             "What then divides them");
  CLI::App* const results = command->add_option_group("Results");
  results
      ->add_option("--output", flags.outputs,
                   "The .npy file to write: one for each output, in order; or "
                   "for any node's output, by name")
      ->type_name("[NAME=]FILE");
  results
      ->add_option("--accumulators", flags.accumulators,
                   "The int32 sums of the layer whose output is NAME, for the "
                   "file and for --dump")
      ->type_name("NAME[=FILE]");
  AddText(results, "--dump", "FOLDER", flags.dump,
          "Write every tensor, with a manifest");
  AddText(results, "--compare", "FOLDER", flags.compare,
          "Name the first tensor that differs from this dump, which also gives "
          "the inputs that --input leaves out");
  results
      ->add_option("--top", flags.pictures.top,
                   "Print so many of the first output's likeliest classes")
      ->type_name("N")
      ->check(Between(1, 1e9));
  AddText(results, "--labels", "FILE", flags.pictures.labels,
          "Their names, one a line; --top is then 5 by default");
  results->add_flag("--times", flags.times, "Print each kernel's time");
  results->require_option(1, 0)->footer("");
  AddDevice(command, flags.device);
  AddPriority(command, flags.priority);
}

// Owns the flags' values, and runs the command that was chosen.
class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(1)->footer(kExitCodes);
    app_.get_formatter()->enable_footer_formatting(false);

    AddConvolveFlags(
        Add(&app_, "convolve", "Run one convolution on .npy files", kLong,
            [this](const Session& s) { return Convolve(s, convolve_); }),
        convolve_);
    AddRunFlags(Add(&app_, "run", "Run a model on .npy files or a picture",
                    kLong, [this](const Session& s) { return Run(s, run_); }),
                run_);
    AddLoadCommand();
    AddModelCommands();
    AddNameCommand();
    AddJson(Add(&app_, "info", "Show the server's version, devices and limits",
                kQuick, Info));
    Add(&app_, "health", "Succeed if the server takes calls", kQuick, Health);
  }

  int Execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? kSuccess : kUsage;
    }
    absl::Status status = Act();
    if (status.ok() && !std::cout.flush()) {
      status = absl::UnknownError("cannot write to standard output");
    }
    const ExitCode code = ExitCodeOf(status);
    if (code == kUnavailable) {
      std::cerr << "qconv: " << connection_.target << ": "
                << Printable(status.message()) << '\n';
    } else if (code != kSuccess) {
      std::cerr << "qconv: " << Printable(status.message()) << '\n';
    }
    return code;
  }

 private:
  using Action = std::function<absl::Status(const Session&)>;

  // Default timeouts.
  static constexpr absl::Duration kQuick = absl::Seconds(10);
  static constexpr absl::Duration kLong = absl::InfiniteDuration();

  absl::Status Act() const {
    QCONV_ASSIGN_OR_RETURN(const ClientOptions options,
                           ReadOptions(connection_));
    const Client client(connection_.target, options);
    std::jthread reporter;
    if (wait_) reporter = std::jthread(ReportWaiting, std::cref(client));
    return action_({client,
                    timeout_.value_or(default_timeout_),
                    wait_,
                    json_,
                    connection_.target,
                    options,
                    {connection_.tls_ca, connection_.tls_cert,
                     connection_.tls_key, connection_.token_file}});
  }

  // Adds a command with the flags that every one has.
  CLI::App* Add(CLI::App* parent, const std::string& name,
                const std::string& help, absl::Duration default_timeout,
                Action action) {
    CLI::App* const command = parent->add_subcommand(name, help);
    AddConnectionFlags(command, connection_);
    command
        ->add_option_function<std::string>(
            "--timeout", [this](const std::string& text) { SetTimeout(text); },
            "For each call, such as 500ms, 30s or inf")
        ->type_name("DURATION")
        ->default_str(absl::FormatDuration(default_timeout));
    command->add_flag(
        "--wait", wait_,
        "Wait, within --timeout, for a server that is not up yet");
    command->callback([this, default_timeout, action = std::move(action)] {
      action_ = action;
      default_timeout_ = default_timeout;
    });
    return command;
  }

  CLI::App* AddJson(CLI::App* command) {
    command->add_flag("--json", json_, "Print the reply as JSON");
    return command;
  }

  void AddLoadCommand() {
    CLI::App* const command =
        AddJson(Add(&app_, "load", "Measure a server under load", kQuick,
                    [this](const Session& s) { return Load(s, load_); }));
    AddDevice(command, load_.rpc.device);
    AddPriority(command, load_.rpc.priority);
    AddLoadFlags(command, load_);
  }

  void AddModelCommands() {
    CLI::App* const models =
        app_.add_subcommand("models",
                            "List, show, create or delete the server's models")
            ->require_subcommand(1);
    AddJson(Add(models, "list", "List the models", kQuick, ListModels));

    CLI::App* const get =
        AddJson(Add(models, "get", "Show a model's inputs and outputs", kQuick,
                    [this](const Session& s) { return GetModel(s, model_); }));
    AddText(get, "model", "", model_, "Its name or id")->required();

    CLI::App* const create = AddJson(Add(
        models, "create", "Send a model and print its id", kLong,
        [this](const Session& s) { return CreateModel(s, model_, name_); }));
    AddText(create, "file", "", model_, "A .qconv file")->required();
    AddText(create, "--name", "NAME", name_, "Instead of the name in the file");

    CLI::App* const remove = Add(
        models, "delete",
        "Delete a model by its id, or one of its names: the last takes the "
        "model along",
        kQuick, [this](const Session& s) { return DeleteModel(s, model_); });
    AddText(remove, "model", "", model_, "Its name or id")->required();
  }

  void AddNameCommand() {
    CLI::App* const command = AddJson(
        Add(&app_, "name", "Give a model a name, or move it there in one step",
            kLong,
            [this](const Session& s) { return NameModel(s, model_, name_); }));
    AddText(command, "model", "", model_, "Its id, or a name that it has")
        ->required();
    AddText(command, "name", "", name_, "The name that is to mean it")
        ->required();
  }

  void SetTimeout(const std::string& text) {
    absl::Duration timeout;
    if (!absl::ParseDuration(text, &timeout) ||
        timeout <= absl::ZeroDuration()) {
      throw CLI::ValidationError(
          "--timeout",
          absl::StrCat("got ", text, ", expected a time such as 30s"));
    }
    timeout_ = timeout;
  }

  CLI::App app_{
      "The client of a qconv server, which runs quantized convolutions.",
      "qconv"};
  Action action_;
  absl::Duration default_timeout_;

  ConnectionFlags connection_;
  std::optional<absl::Duration> timeout_;
  bool wait_ = false;
  bool json_ = false;
  std::string model_;
  std::string name_;
  ConvolveFlags convolve_;
  RunFlags run_;
  LoadFlags load_;
};

}  // namespace
}  // namespace qconv::cli

int main(int argc, char** argv) {
  absl::InitializeLog();
  return qconv::cli::CommandLine().Execute(argc, argv);
}
