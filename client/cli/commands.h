// The commands of `qconv`. main.cc fills their flags, which docs/cli.md
// explains.

#ifndef QCONV_CLIENT_CLI_COMMANDS_H_
#define QCONV_CLIENT_CLI_COMMANDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "qconv/client.h"

namespace qconv::cli {

// The server that a command talks to, and how.
struct Session {
  const Client& client;
  absl::Duration timeout;
  bool wait = false;
  bool json = false;
  // What `client` was made from.
  std::string target = {};
  ClientOptions options = {};
  // The files that `options` were read from, which no output may replace.
  std::vector<std::string> credential_files = {};

  // For a call that starts now.
  CallOptions call() const {
    return {.deadline = absl::Now() + timeout, .wait_for_ready = wait};
  }
};

// Numbers between commas, or the name of a .npy file.
using NumberList = std::string;

struct QuantizationFlags {
  NumberList scale;
  NumberList zero_point;
};

struct ConvolveFlags {
  std::string input;
  std::string weights;
  std::string bias;
  std::string output;
  std::string save_model;
  v1::Layout layout = v1::LAYOUT_UNSPECIFIED;
  v1::Layout weights_layout = v1::LAYOUT_UNSPECIFIED;
  v1::Layout bias_layout = v1::LAYOUT_UNSPECIFIED;
  QuantizationFlags input_quantization;
  QuantizationFlags weights_quantization;
  QuantizationFlags output_quantization;
  NumberList strides;
  NumberList dilations;
  NumberList pads;
  v1::AutoPad auto_pad = v1::AUTO_PAD_UNSPECIFIED;
  int32_t groups = 1;
  bool flip_kernel = false;
  bool wrap_sums = false;
  v1::Activation activation = v1::ACTIVATION_UNSPECIFIED;
  v1::DataType output_type = v1::DATA_TYPE_UNSPECIFIED;
  std::optional<int32_t> output_min;
  std::optional<int32_t> output_max;
  v1::Rounding rounding = v1::ROUNDING_UNSPECIFIED;
  NumberList multipliers;
  NumberList shifts;
  bool binary = false;
  v1::PadMode pad_mode = v1::PAD_MODE_UNSPECIFIED;
  bool zero_is_positive = false;
  NumberList scales;
  NumberList offsets;
  std::string device;
  v1::Priority priority = v1::PRIORITY_UNSPECIFIED;
};

struct PictureFlags {
  // Each is empty, or has one value or three.
  std::vector<double> mean;
  std::vector<double> std;
  // Either has the likeliest classes printed.
  std::optional<int> top;
  std::string labels;
};

struct RunFlags {
  // One of these three is set.
  std::string model_file;
  std::string model_id;
  std::string model_name;
  // Each is [NAME=]FILE.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  // Each is NAME[=FILE].
  std::vector<std::string> accumulators;
  // Folders.
  std::string dump;
  std::string compare;
  bool times = false;
  PictureFlags pictures;
  std::string device;
  v1::Priority priority = v1::PRIORITY_UNSPECIFIED;
};

absl::Status Convolve(const Session& session, const ConvolveFlags& flags);
absl::Status Run(const Session& session, const RunFlags& flags);

// `model` is an id if it has the form of one, and otherwise a name.
absl::Status GetModel(const Session& session, const std::string& model);
absl::Status DeleteModel(const Session& session, const std::string& model);
absl::Status NameModel(const Session& session, const std::string& model,
                       const std::string& name);
absl::Status ListModels(const Session& session);
// A `name` that is not empty replaces the one in the file.
absl::Status CreateModel(const Session& session, const std::string& path,
                         const std::string& name);

absl::Status Info(const Session& session);
absl::Status Health(const Session& session);

}  // namespace qconv::cli

#endif  // QCONV_CLIENT_CLI_COMMANDS_H_
