// Files of text, as any system saves them.

#ifndef QCONV_BASE_TEXT_FILE_H_
#define QCONV_BASE_TEXT_FILE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace qconv {

// ReadFile without a byte order mark. UTF-16 is refused by name.
absl::StatusOr<std::string> ReadTextFile(const std::string& path);

// The lines of a UTF-8 file, up to the last that has text.
absl::StatusOr<std::vector<std::string>> ReadLines(const std::string& path);

// Refuses what Windows' tools save in place of PEM: UTF-16, DER and PKCS#12.
// The error says how to convert it.
absl::Status CheckPemEncoding(std::string_view bytes);

}  // namespace qconv

#endif  // QCONV_BASE_TEXT_FILE_H_
