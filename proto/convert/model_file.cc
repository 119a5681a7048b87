#include "qconv/model_file.h"

#include <cstddef>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/read_file.h"
#include "base/status_macros.h"
#include "openssl/evp.h"
#include "openssl/sha.h"

namespace qconv {
namespace {

// Around the digest: the tag of Model.file_digest with a length of 32, then the
// same with a length of 0.
constexpr std::string_view kOpening("\x32\x20", 2);
constexpr std::string_view kClosing("\x32\x00", 2);
constexpr size_t kClosingOffset = kOpening.size() + SHA256_DIGEST_LENGTH;
constexpr size_t kHeaderBytes = kClosingOffset + kClosing.size();

std::string HeaderFor(std::string_view body) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  CHECK(EVP_Digest(body.data(), body.size(),
                   reinterpret_cast<unsigned char*>(digest.data()), nullptr,
                   EVP_sha256(), nullptr));
  return absl::StrCat(kOpening, digest, kClosing);
}

// Either end of the header gives it away, since no file without one has its
// tag. So damage to the other end cannot pass for a file with no digest.
bool HasHeader(std::string_view bytes) {
  return bytes.starts_with(kOpening.front()) ||
         (bytes.size() >= kHeaderBytes && bytes[1] == kOpening.back() &&
          bytes.substr(kClosingOffset).starts_with(kClosing));
}

absl::Status NotWhole(std::string_view cause) {
  return absl::InvalidArgumentError(
      absl::StrCat("not a whole .qconv file: ", cause));
}

}  // namespace

absl::StatusOr<v1::Model> ReadModelFile(const std::string& path) {
  QCONV_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  absl::StatusOr<v1::Model> model = ParseModelFile(bytes);
  if (model.ok()) return model;
  return absl::InvalidArgumentError(
      absl::StrCat(path, ": ", model.status().message()));
}

absl::StatusOr<v1::Model> ParseModelFile(std::string_view bytes) {
  if (HasHeader(bytes) &&
      (bytes.size() < kHeaderBytes ||
       !bytes.starts_with(HeaderFor(bytes.substr(kHeaderBytes))))) {
    return NotWhole(
        "it does not match its digest, so it is damaged, cut off or extended; "
        "copy or import it again");
  }
  v1::Model model;
  // The outputs come last, so a file cut between two fields lacks them.
  if (!model.ParseFromString(bytes) || model.outputs().empty()) {
    return NotWhole(
        "it is damaged, or is not a serialized qconv.v1.Model with outputs; "
        "qconv-import converts ONNX and TFLite files");
  }
  if (!model.file_digest().empty()) {
    return NotWhole("it has a digest out of place, so it is damaged");
  }
  return model;
}

std::string SerializeModelFile(v1::Model model) {
  model.clear_file_digest();
  const std::string body = model.SerializeAsString();
  return HeaderFor(body) + body;
}

}  // namespace qconv
