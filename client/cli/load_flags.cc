// The command line of `qconv load`.

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "client/cli/load.h"
#include "engine/tensor/limits.h"

namespace qconv::cli {
namespace {

constexpr char kFooter[] = R"(Examples:
  qconv load --verify --requests=1000
  qconv load --workload=resnet50 --concurrency=1,2,4,8,16 --html=load.html
  qconv load --channels=64,64 --size=56 --find_rate --max_p99=20ms

It exits with 1 after a wrong reply, and with 5 past a limit.)";

template <typename T>
CLI::Option* AddNumber(CLI::App* command, const std::string& flag, T& variable,
                       double low, double high, const std::string& help) {
  return command->add_option(flag, variable, help)
      ->type_name("N")
      ->check(Between(low, high));
}

template <typename T>
CLI::Option* AddList(CLI::App* command, const std::string& flag,
                     std::vector<T>& variable, double low, double high,
                     const std::string& help) {
  return AddNumber(command, flag, variable, low, high, help)->delimiter(',');
}

CLI::Option* AddTime(CLI::App* command, const std::string& flag,
                     absl::Duration min,
                     std::function<void(absl::Duration)> set,
                     const std::string& help) {
  const auto parse = [flag, min,
                      set = std::move(set)](const std::string& text) {
    absl::Duration time;
    if (!absl::ParseDuration(text, &time) || time < min ||
        time > kLongestLoadTime) {
      throw CLI::ValidationError(
          flag, absl::StrCat("got ", text, ", expected a time from ", min,
                             " to ", kLongestLoadTime, ", such as 30s"));
    }
    set(time);
  };
  return command->add_option_function<std::string>(flag, parse, help)
      ->type_name("DURATION");
}

template <typename T>
CLI::Option* AddChoice(CLI::App* command, const std::string& flag, T& variable,
                       const std::map<std::string, T>& choices,
                       const std::string& help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& [name, value] : choices) names.push_back(name);
  const auto set = [&variable, choices](const std::string& name) {
    variable = choices.at(name);
  };
  return command->add_option_function<std::string>(flag, set, help)
      ->transform(CLI::IsMember(names, CLI::ignore_case).description(""))
      ->type_name(absl::StrJoin(names, "|"));
}

CLI::Option* AddName(CLI::App* command, const std::string& flag,
                     const std::string& type_name, std::string& variable,
                     const std::string& help) {
  return command->add_option(flag, variable, help)
      ->type_name(type_name)
      ->check([](const std::string& text) -> std::string {
        return text.empty() ? "the value is empty" : "";
      });
}

void AddWorkloadFlags(CLI::App* command, LoadFlags& flags) {
  command->option_defaults()->group("Workload");
  const std::vector<std::string> names = load::BuiltInNames();
  CLI::Option* const workload =
      AddName(command, "--workload", "NAME", flags.workload,
              absl::StrCat(absl::StrJoin(names, ", "), "; default small"))
          ->check(CLI::IsMember(names).description(""));
  CLI::Option* const model =
      AddName(command, "--model", "FILE", flags.model_file, "Or a .qconv file")
          ->excludes(workload);
  CLI::Option* const name =
      AddName(
          command, "--model_name", "NAME", flags.rpc.model_name,
          "Or a model that the server holds; --verify needs its --model too")
          ->excludes(workload);
  CLI::Option* const channels =
      AddList(command, "--channels", flags.channels, 1, kMaxChannels,
              "Or one layer with these channels")
          ->expected(2)
          ->type_name("IN,OUT")
          ->excludes(workload, model, name);
  for (CLI::Option* const option : {
           AddNumber(command, "--kernel", flags.kernel, 1, kMaxWindowValue,
                     "Its kernel's side; default 3"),
           AddNumber(command, "--stride", flags.stride, 1, kMaxWindowValue,
                     "Default 1"),
           AddNumber(command, "--dilation", flags.dilation, 1, kMaxWindowValue,
                     "Default 1"),
           AddNumber(command, "--groups", flags.groups, 1, kMaxChannels,
                     "Default 1"),
           command->add_flag("--binary", flags.binary,
                             "The layer is binary rather than int8"),
       }) {
    option->needs(channels);
  }
}

void AddInputFlags(CLI::App* command, LoadFlags& flags) {
  command->option_defaults()->group("Inputs");
  CLI::Option* const size =
      AddList(command, "--size", flags.size, 1, kMaxImageSide,
              "Of random inputs, where the model leaves it open; default 56")
          ->expected(1, 2)
          ->type_name("HEIGHT,WIDTH");
  CLI::Option* const vary = command->add_flag(
      "--vary_shapes", flags.inputs.vary_shapes,
      "Draw each sample's height and width, from half to all of the size");
  command
      ->add_option("--input", flags.input_files,
                   "Real images: a .npy file for each of the model's inputs")
      ->type_name("FILE")
      ->excludes(size, vary);
  AddNumber(command, "--batch", flags.inputs.batch, 1, kMaxBatch,
            "Images in a request; default 1");
  AddNumber(command, "--samples", flags.inputs.samples, 1, 100'000,
            "Distinct inputs for each model; default 4");
  command->parse_complete_callback([command] {
    const bool is_built_in = command->count("--channels") +
                                 command->count("--model") +
                                 command->count("--model_name") ==
                             0;
    for (const std::string flag : {"--size", "--input"}) {
      if (is_built_in && command->count(flag) > 0) {
        throw CLI::RequiresError(flag, "--channels, --model or --model_name");
      }
    }
  });
}

void AddCallFlags(CLI::App* command, LoadFlags& flags) {
  command->option_defaults()->group("Calls");
  load::RpcOptions& rpc = flags.rpc;
  AddChoice(command, "--rpc", rpc.rpc,
            {{"Convolve", load::Rpc::kConvolve},
             {"Run", load::Rpc::kRun},
             {"RunStream", load::Rpc::kRunStream}},
            "Default Run");
  command->add_flag("--shared_memory", rpc.shared_memory,
                    "Pass tensors by reference, to a server on this machine");
  AddNumber(command, "--threads", flags.threads, 1, 256,
            "That send; default half the processors, up to 8");
  AddNumber(command, "--connections", flags.connections, 1, 1000,
            "Clients that take turns; default one for each thread");
  AddNumber(command, "--reconnect_every", rpc.reconnect_every, 1, 1e9,
            "Replace a client after this many requests");
  command->add_flag("--retries", flags.retries,
                    "Let the client library retry, as it does for programs");
}

void AddLoopFlags(CLI::App* command, load::Campaign& campaign) {
  command->option_defaults()->group("Load (a list makes a sweep)");
  load::StepOptions& step = campaign.step;
  CLI::Option* const concurrency =
      AddList(command, "--concurrency", campaign.concurrencies, 1, 10'000,
              "Closed loop: requests in flight; default 4");
  AddList(command, "--rate", campaign.rates, load::kMinRate, load::kMaxRate,
          "Open loop: requests a second")
      ->excludes(concurrency);
  AddChoice(command, "--arrivals", step.arrivals,
            {{"POISSON", load::Arrivals::kPoisson},
             {"CONSTANT", load::Arrivals::kConstant}},
            "Of an open loop; default POISSON");
  CLI::Option* const duration = AddTime(
      command, "--duration", absl::Milliseconds(1),
      [&step](absl::Duration time) {
        step.duration = absl::ToChronoNanoseconds(time);
      },
      "Of each step, at most; default 10s, or 1h with --requests");
  command
      ->add_option_function<int64_t>(
          "--requests",
          [&step, duration](int64_t count) {
            step.requests = count;
            if (duration->count() == 0) step.duration = std::chrono::hours(1);
          },
          "In each step, at most")
      ->type_name("N")
      ->check(Between(1, load::StepOptions().requests));
  AddTime(
      command, "--warmup", absl::ZeroDuration(),
      [&campaign](absl::Duration time) {
        campaign.warmup = absl::ToChronoNanoseconds(time);
      },
      "Unmeasured load before each step; default 1s");
  AddNumber(command, "--seed", step.seed, 0, 1e18,
            "Of weights, inputs and arrivals; default 1");
}

void AddResultFlags(CLI::App* command, LoadFlags& flags) {
  command->option_defaults()->group("Results");
  load::Objectives& objectives = flags.campaign.objectives;
  command->add_flag("--verify", flags.inputs.verify,
                    "Compare every reply with the reference");
  AddNumber(command, "--max_error_rate", objectives.max_error_rate, 0, 1,
            "Fail if a larger share of a step's requests does; default 0");
  CLI::Option* const max_p99 = AddTime(
      command, "--max_p99", absl::Nanoseconds(1),
      [&objectives](absl::Duration time) {
        objectives.max_p99_ms = absl::ToDoubleMilliseconds(time);
      },
      "Fail if a step's p99 latency is higher");
  command
      ->add_flag("--find_rate", flags.campaign.find_rate,
                 "Search for the highest rate within those two limits")
      ->needs(max_p99);
  AddName(command, "--html", "FILE", flags.html,
          "Also write a page with plots");
}

}  // namespace

CLI::Validator Between(double low, double high) {
  const auto check = [low, high](const std::string& text) {
    double value;
    if (absl::SimpleAtod(text, &value) && value >= low && value <= high) {
      return std::string();
    }
    return absl::StrFormat("got %s, expected a number from %.10g to %.10g",
                           text, low, high);
  };
  return {check, ""};
}

void AddLoadFlags(CLI::App* command, LoadFlags& flags) {
  AddWorkloadFlags(command, flags);
  AddInputFlags(command, flags);
  AddCallFlags(command, flags);
  AddLoopFlags(command, flags.campaign);
  AddResultFlags(command, flags);
  command->footer(kFooter);
}

}  // namespace qconv::cli
