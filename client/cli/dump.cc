#include "client/cli/dump.h"

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <set>
#include <string_view>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/byte_order_mark.h"
#include "base/read_file.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/cli/files.h"
#include "client/cli/report.h"
#include "client/cli/tensor_files.h"
#include "google/protobuf/json/json.h"
#include "qconv/dump/v1/manifest.pb.h"

namespace qconv::cli {
namespace {

namespace fs = std::filesystem;
namespace json = google::protobuf::json;
using dump::v1::Entry;
using dump::v1::Manifest;

constexpr char kManifest[] = "manifest.json";
constexpr int kFormatVersion = 1;

constexpr char kTensorSuffix[] = ".npy";
constexpr char kAccumulatorsSuffix[] = ".accumulators.npy";

// One array of a dump that is to be written.
struct NewFile {
  std::string name;
  const v1::Tensor* tensor;
  bool holds_accumulators;
};

std::vector<NewFile> FilesFor(std::span<const RunTensor> tensors) {
  std::vector<NewFile> files;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::string stem = absl::StrFormat("%04d", i);
    files.push_back({stem + kTensorSuffix, tensors[i].tensor, false});
    if (tensors[i].accumulators == nullptr) continue;
    files.push_back(
        {stem + kAccumulatorsSuffix, tensors[i].accumulators, true});
  }
  return files;
}

// Whether FilesFor could have chosen `name`.
bool IsNumbered(std::string_view name) {
  const size_t digits = name.find_first_not_of("0123456789");
  if (digits < 4 || digits == std::string_view::npos) return false;
  name.remove_prefix(digits);
  return name == kTensorSuffix || name == kAccumulatorsSuffix;
}

absl::Status WriteEntry(const fs::path& folder, const NewFile& file,
                        Manifest& manifest) {
  const v1::Tensor& tensor = *file.tensor;
  Entry& entry = *(file.holds_accumulators ? manifest.add_accumulators()
                                           : manifest.add_tensors());
  entry.set_name(tensor.name());
  entry.set_file(file.name);
  if (tensor.layout() != v1::LAYOUT_UNSPECIFIED) {
    entry.set_layout(ShortName(tensor.layout()));
  }
  if (tensor.quantization().ByteSizeLong() > 0) {
    *entry.mutable_quantization() = tensor.quantization();
  }
  return WriteTensor(folder / file.name, tensor);
}

absl::Status WriteInto(const fs::path& folder, std::span<const NewFile> files) {
  Manifest manifest;
  manifest.set_format_version(kFormatVersion);
  for (const NewFile& file : files) {
    QCONV_RETURN_IF_ERROR(WriteEntry(folder, file, manifest));
  }
  json::PrintOptions options;
  options.add_whitespace = true;
  options.preserve_proto_field_names = true;
  std::string text;
  QCONV_RETURN_IF_ERROR(json::MessageToJsonString(manifest, &text, options));
  return WriteFile(folder / kManifest, {text});
}

absl::Status Wrong(std::string_view key, std::string_view got,
                   std::string_view expected) {
  return absl::InvalidArgumentError(
      absl::StrCat(key, ": got ", got, ", expected ", expected));
}

// A dump may come from anyone, and its paths go into messages.
bool StaysInside(const std::string& file) {
  const fs::path path = file;
  return !file.empty() && path.is_relative() &&
         std::ranges::none_of(file, absl::ascii_iscntrl) &&
         std::find(path.begin(), path.end(), "..") == path.end();
}

absl::StatusOr<v1::Layout> ParseLayout(const std::string& text) {
  if (text.empty()) return v1::LAYOUT_UNSPECIFIED;
  for (const v1::Layout layout :
       {v1::LAYOUT_NHWC, v1::LAYOUT_NCHW, v1::LAYOUT_NC4HW4}) {
    if (absl::AsciiStrToUpper(text) == ShortName(layout)) return layout;
  }
  return Wrong("layout", Quoted(text), "NHWC, NCHW or NC4HW4");
}

absl::Status AddFile(const fs::path& folder, const Entry& entry,
                     Dump::Files& files) {
  if (entry.name().empty()) return Wrong("name", "none", "a tensor's name");
  if (!StaysInside(entry.file())) {
    return Wrong("file", Quoted(entry.file()),
                 "a relative path inside the dump's folder");
  }
  QCONV_ASSIGN_OR_RETURN(const v1::Layout layout, ParseLayout(entry.layout()));
  const DumpFile file = {folder / entry.file(), layout};
  if (files.emplace(entry.name(), file).second) return absl::OkStatus();
  return Wrong("name", Quoted(entry.name()), "one that no earlier entry has");
}

absl::Status AddFiles(const fs::path& folder, std::string_view key,
                      const google::protobuf::RepeatedPtrField<Entry>& entries,
                      Dump::Files& files) {
  for (int i = 0; i < entries.size(); ++i) {
    const absl::Status status = AddFile(folder, entries[i], files);
    if (!status.ok()) return About(absl::StrCat(key, "[", i, "]"), status);
  }
  return absl::OkStatus();
}

absl::StatusOr<Dump> Parse(const fs::path& folder, std::string_view text) {
  Manifest manifest;
  const absl::Status parsed = json::JsonStringToMessage(
      absl::StripPrefix(text, kByteOrderMark), &manifest);
  if (!parsed.ok()) {
    std::string cause(parsed.message());
    std::ranges::replace_if(cause, absl::ascii_iscntrl, ' ');
    absl::RemoveExtraAsciiWhitespace(&cause);
    return absl::InvalidArgumentError(
        absl::StrCat(cause, "; expected UTF-8 such as ",
                     R"({"tensors": [{"name": "logits", "file": "0.npy"}]})"));
  }
  const int version = manifest.format_version();
  if (version != 0 && version != kFormatVersion) {
    return Wrong("format_version", absl::StrCat(version),
                 absl::StrCat(kFormatVersion));
  }
  Dump files;
  QCONV_RETURN_IF_ERROR(
      AddFiles(folder, "tensors", manifest.tensors(), files.tensors));
  QCONV_RETURN_IF_ERROR(AddFiles(folder, "accumulators",
                                 manifest.accumulators(), files.accumulators));
  return files;
}

// The files of an earlier dump in `folder`. A manifest that a person wrote may
// list other files, which stay theirs.
std::set<fs::path> EarlierDump(const fs::path& folder) {
  std::error_code error;
  if (!fs::is_regular_file(folder / kManifest, error)) return {};
  const absl::StatusOr<Dump> dump = Dump::Open(folder);
  if (!dump.ok()) return {};
  std::set<fs::path> paths;
  for (const Dump::Files* files : {&dump->tensors, &dump->accumulators}) {
    for (const auto& [name, file] : *files) {
      // Here, since a manifest that lists nothing could be anyone's.
      paths.insert(folder / kManifest);
      const fs::path path = fs::path(file.path).lexically_relative(folder);
      if (IsNumbered(path.string())) paths.insert(folder / path);
    }
  }
  return paths;
}

}  // namespace

absl::StatusOr<NewDump> NewDump::Plan(const std::string& folder,
                                      std::span<const RunTensor> tensors) {
  NewDump dump;
  dump.folder_ = folder;
  dump.tensors_ = tensors;
  dump.earlier_ = EarlierDump(folder);
  for (const NewFile& file : FilesFor(tensors)) {
    dump.paths_.push_back(fs::path(folder) / file.name);
  }
  dump.paths_.push_back(fs::path(folder) / kManifest);
  for (const fs::path& path : dump.paths_) {
    std::error_code error;
    if (fs::exists(fs::symlink_status(path, error)) &&
        !dump.earlier_.contains(path)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--dump would overwrite ", path.string(),
          ", which is no part of a dump; expected a new folder or a dump's"));
    }
  }
  return dump;
}

std::vector<std::string> NewDump::ReplacedPaths() const {
  std::set<fs::path> replaced = earlier_;
  replaced.insert(paths_.begin(), paths_.end());
  return {replaced.begin(), replaced.end()};
}

absl::Status NewDump::Write() const {
  const fs::path staging = fs::path(folder_) / TemporaryName();
  const absl::Cleanup remove_staging = [&staging] {
    std::error_code ignored;
    fs::remove_all(staging, ignored);
  };
  std::error_code error;
  fs::create_directories(staging, error);
  if (!error) {
    QCONV_RETURN_IF_ERROR(WriteInto(staging, FilesFor(tensors_)));
    // The old manifest goes first and the new one comes last.
    fs::remove(paths_.back(), error);
    for (const fs::path& path : earlier_) {
      if (!error) fs::remove(path, error);
    }
    for (const fs::path& path : paths_) {
      if (!error) fs::rename(staging / path.filename(), path, error);
    }
  }
  if (!error) return absl::OkStatus();
  return absl::UnknownError(
      absl::StrCat(folder_, ": cannot write: ", error.message()));
}

absl::StatusOr<Dump> Dump::Open(const std::string& folder) {
  const std::string path = fs::path(folder) / kManifest;
  QCONV_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  absl::StatusOr<Dump> files = Parse(folder, text);
  if (!files.ok()) return About(path, files.status());
  files->manifest = path;
  return files;
}

}  // namespace qconv::cli
