// Whole files as bytes.

#ifndef QCONV_BASE_READ_FILE_H_
#define QCONV_BASE_READ_FILE_H_

#include <string>

#include "absl/status/statusor.h"

namespace qconv {

// Reads a file or a pipe of less than 2 GiB, the most that a message can hold.
// Errors are INVALID_ARGUMENT and begin with the path.
absl::StatusOr<std::string> ReadFile(const std::string& path);

}  // namespace qconv

#endif  // QCONV_BASE_READ_FILE_H_
