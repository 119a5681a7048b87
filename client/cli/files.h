// The command's output files.

#ifndef QCONV_CLIENT_CLI_FILES_H_
#define QCONV_CLIENT_CLI_FILES_H_

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace qconv::cli {

// `status` with "`subject`: " before its message.
absl::Status About(std::string_view subject, const absl::Status& status);

// A hidden name that no file has, for one that is not yet whole.
std::string TemporaryName();

// Refuses an output that is the same file as another, or as one in `kept`, such
// as an input. Empty paths are skipped.
absl::Status CheckOutputs(std::span<const std::string> outputs,
                          std::span<const std::string> kept);

// Writes `pieces` one after another. A regular file is replaced whole or not at
// all; a pipe or device is written in place. Errors are UNKNOWN and begin with
// the path.
absl::Status WriteFile(const std::string& path,
                       std::initializer_list<std::string_view> pieces);

}  // namespace qconv::cli

#endif  // QCONV_CLIENT_CLI_FILES_H_
