// What a model folder holds, going by the names of its files.

#ifndef QCONV_SERVER_REPOSITORY_LISTING_H_
#define QCONV_SERVER_REPOSITORY_LISTING_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace qconv::server {

struct VersionFiles {
  // Changes whenever one of the files does.
  std::string Stamp() const;

  // Whether `model` needs no importing.
  bool is_native() const;

  // The version's own folder, or else its model. It is relative to --model_dir.
  std::filesystem::path place;
  // Empty if the version's folder has none.
  std::filesystem::path model = {};
  // What may be the external data of an ONNX model. They lie beside or below
  // it.
  std::vector<std::filesystem::path> data = {};
  // May be empty.
  std::filesystem::path labels = {};
};

using FilesByVersion = std::map<int64_t, VersionFiles>;

struct Listing {
  std::map<std::string, FilesByVersion> models;
  // A sentence for each other entry that is not hidden.
  std::vector<std::string> skipped;
};

// Fails only if `folder` itself cannot be read.
absl::StatusOr<Listing> ListModelFolder(const std::filesystem::path& folder);

}  // namespace qconv::server

#endif  // QCONV_SERVER_REPOSITORY_LISTING_H_
