// `qconv load`. docs/load.md explains its flags.

#ifndef QCONV_CLIENT_CLI_LOAD_H_
#define QCONV_CLIENT_CLI_LOAD_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/cli/commands.h"
#include "client/load/campaign.h"
#include "client/load/rpc_sender.h"
#include "client/load/threaded_sender.h"
#include "client/load/workload.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's.
class App;
class Validator;
}  // namespace CLI

namespace qconv::cli {

// Bounds every time that the flags give.
inline constexpr absl::Duration kLongestLoadTime = absl::Hours(7 * 24);

struct LoadFlags {
  // Unless there is a model's file or name, or a layer's channels.
  std::string workload = "small";
  std::string model_file;
  // IN,OUT.
  std::vector<int> channels;
  int kernel = 3;
  int stride = 1;
  int dilation = 1;
  int groups = 1;
  bool binary = false;
  // HEIGHT,WIDTH or one for both.
  std::vector<int> size = {56};
  std::vector<std::string> input_files;
  load::InputOptions inputs;
  // Unless it is set, each thread gets a connection.
  std::optional<int> connections;
  int threads = load::DefaultSendingThreads();
  load::RpcOptions rpc;
  load::Campaign campaign;
  bool retries = false;
  std::string html;
};

// Unlike CLI::Range, it refuses NaN.
CLI::Validator Between(double low, double high);

void AddLoadFlags(CLI::App* command, LoadFlags& flags);

absl::Status Load(const Session& session, const LoadFlags& flags);

}  // namespace qconv::cli

#endif  // QCONV_CLIENT_CLI_LOAD_H_
