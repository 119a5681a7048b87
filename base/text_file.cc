#include "base/text_file.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/byte_order_mark.h"
#include "base/read_file.h"
#include "base/status_macros.h"
#include "utf8_validity.h"

namespace qconv {
namespace {

absl::Status CheckNotUtf16(std::string_view bytes) {
  if (!bytes.starts_with("\xFF\xFE") && !bytes.starts_with("\xFE\xFF")) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("it is UTF-16; save it as UTF-8");
}

}  // namespace

absl::StatusOr<std::string> ReadTextFile(const std::string& path) {
  QCONV_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  if (const absl::Status narrow = CheckNotUtf16(bytes); !narrow.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, ": ", narrow.message()));
  }
  return std::string(absl::StripPrefix(bytes, kByteOrderMark));
}

absl::StatusOr<std::vector<std::string>> ReadLines(const std::string& path) {
  QCONV_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  if (!utf8_range::IsStructurallyValid(text)) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": it is not UTF-8"));
  }
  std::vector<std::string> lines;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    lines.emplace_back(absl::StripTrailingAsciiWhitespace(line));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

absl::Status CheckPemEncoding(std::string_view bytes) {
  QCONV_RETURN_IF_ERROR(CheckNotUtf16(bytes));
  // Both are an ASN.1 sequence, whose tag is the digit 0, with an integer in
  // it.
  if (!bytes.starts_with('0') || !absl::StrContains(bytes, '\x02')) {
    return absl::OkStatus();
  }
  // That of PKCS#12 comes first, and is its version, 3.
  if (absl::StrContains(bytes.substr(0, 8), "\x02\x01\x03")) {
    return absl::InvalidArgumentError(
        "it is PKCS#12, not PEM; `openssl pkcs12 -noenc` converts it");
  }
  return absl::InvalidArgumentError(
      "it is DER, not PEM; `openssl x509 -inform der` converts a certificate, "
      "and `openssl pkey -inform der` a key");
}

}  // namespace qconv
