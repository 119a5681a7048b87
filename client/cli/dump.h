// Dumps: folders of tensors with a manifest. docs/inspection.md has the format.

#ifndef QCONV_CLIENT_CLI_DUMP_H_
#define QCONV_CLIENT_CLI_DUMP_H_

#include <filesystem>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "qconv/v1/tensor.pb.h"

namespace qconv::cli {

// A tensor of a run, with its layer's accumulators if they were asked for.
struct RunTensor {
  const v1::Tensor* tensor = nullptr;
  const v1::Tensor* accumulators = nullptr;
  bool is_input = false;
};

// A dump that is about to be written.
class NewDump {
 public:
  // Refuses if one of its files exists and is no part of an earlier dump.
  // `tensors` must outlive it.
  static absl::StatusOr<NewDump> Plan(const std::string& folder,
                                      std::span<const RunTensor> tensors);

  // The files that Write writes or removes.
  std::vector<std::string> ReplacedPaths() const;

  // Creates the folder if need be, and replaces an earlier dump in it once the
  // new one is written. The folder has a manifest only while it is whole.
  absl::Status Write() const;

 private:
  std::string folder_;
  std::span<const RunTensor> tensors_;
  // The manifest is the last.
  std::vector<std::filesystem::path> paths_;
  std::set<std::filesystem::path> earlier_;
};

struct DumpFile {
  // For a tensor whose own layout is `own`.
  v1::Layout LayoutFor(v1::Layout own) const {
    const bool stated = layout != v1::LAYOUT_UNSPECIFIED;
    return stated && own != v1::LAYOUT_UNSPECIFIED ? layout : own;
  }

  std::string path;
  v1::Layout layout = v1::LAYOUT_UNSPECIFIED;
};

// A dump's files, by the tensors' names.
struct Dump {
  using Files = std::map<std::string, DumpFile>;

  // Reads and checks the manifest alone. Errors are INVALID_ARGUMENT.
  static absl::StatusOr<Dump> Open(const std::string& folder);

  // Its path.
  std::string manifest;
  Files tensors;
  Files accumulators;
};

}  // namespace qconv::cli

#endif  // QCONV_CLIENT_CLI_DUMP_H_
