// Runs another program, with no shell in between.

#ifndef QCONV_SERVER_REPOSITORY_CHILD_PROCESS_H_
#define QCONV_SERVER_REPOSITORY_CHILD_PROCESS_H_

#include <atomic>
#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace qconv::server {

// `name` itself if it has a slash, and otherwise the first of that name on
// PATH. Nothing unless it can be executed.
std::optional<std::filesystem::path> FindProgram(const std::string& name);

// `arguments` start with the program's path. If it fails, the error has the
// start of what it printed. It is killed after `timeout`, or once `stop` is
// set.
absl::Status RunProgram(std::vector<std::string> arguments,
                        std::chrono::seconds timeout,
                        const std::atomic<bool>& stop);

}  // namespace qconv::server

#endif  // QCONV_SERVER_REPOSITORY_CHILD_PROCESS_H_
