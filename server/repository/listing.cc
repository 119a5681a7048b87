#include "server/repository/listing.h"

#include <sys/stat.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/store/model_store.h"
#include "utf8_validity.h"

namespace qconv::server {
namespace {

namespace fs = std::filesystem;

// Of several files for one version, the earliest of these is served.
constexpr std::string_view kExtensions[] = {".qconv", ".onnx", ".tflite"};
constexpr std::string_view kLabelsEnding = "labels.txt";

std::string ExtensionOf(const fs::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

// Its place among kExtensions, or their count.
size_t RankOf(const fs::path& path) {
  return std::ranges::find(kExtensions, ExtensionOf(path)) -
         std::begin(kExtensions);
}

bool IsModel(const fs::path& path) {
  return RankOf(path) < std::size(kExtensions);
}

bool IsLabels(const fs::path& path) {
  return absl::EndsWithIgnoreCase(path.filename().string(), kLabelsEnding);
}

// Takes the first of `paths` that `matches` out of them. It may be empty.
template <typename Predicate>
fs::path Take(std::vector<fs::path>& paths, Predicate matches) {
  const auto found = std::ranges::find_if(paths, matches);
  if (found == paths.end()) return {};
  fs::path path = std::move(*found);
  paths.erase(found);
  return path;
}

struct Entries {
  std::vector<fs::path> folders;
  // Models first, in the order of their preference.
  std::vector<fs::path> files;
};

absl::StatusOr<Entries> EntriesOf(const fs::path& folder) {
  Entries entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    // Such as macOS's ._NAME.qconv and Kubernetes' ..data.
    if (entry->path().filename().string().starts_with('.')) continue;
    std::error_code is_a_broken_link;
    (entry->is_directory(is_a_broken_link) ? entries.folders : entries.files)
        .push_back(entry->path());
  }
  if (error) {
    return absl::ErrnoToStatus(
        error.value(), absl::StrCat("--model_dir ", Quoted(folder.string())));
  }
  std::ranges::sort(entries.folders);
  std::ranges::sort(entries.files, {}, [](const fs::path& path) {
    // NAME.v2.onnx takes its data before NAME.onnx can.
    return std::tuple(RankOf(path), -std::ssize(path.stem().native()), path);
  });
  return entries;
}

class Lister {
 public:
  explicit Lister(fs::path root) : root_(std::move(root)) {}

  absl::StatusOr<Listing> List() && {
    QCONV_ASSIGN_OR_RETURN(Entries top, EntriesOf(root_));
    for (const fs::path& folder : top.folders) AddModelFolder(folder);
    for (fs::path file; !(file = Take(top.files, IsModel)).empty();) {
      AddLoneFile(file, top.files);
    }
    Skip(top.files,
         "it is no NAME.qconv, NAME.onnx or NAME.tflite, and no "
         "NAME.labels.txt beside one");
    return std::move(listing_);
  }

 private:
  fs::path Relative(const fs::path& path) const {
    return path.lexically_relative(root_);
  }

  void Skip(const std::vector<fs::path>& paths, std::string_view reason) {
    for (const fs::path& path : paths) {
      listing_.skipped.push_back(
          absl::StrCat(Quoted(Relative(path).string()),
                       " in --model_dir is not served: ", reason));
    }
  }

  // Null if `name` cannot be a model's.
  FilesByVersion* VersionsOf(const std::string& name, const fs::path& path) {
    const absl::Status named =
        utf8_range::IsStructurallyValid(name)
            ? CheckModelName("its name", name)
            : absl::InvalidArgumentError("its name is not UTF-8");
    if (named.ok()) return &listing_.models[name];
    Skip({path}, named.message());
    return nullptr;
  }

  Entries Open(const fs::path& folder) {
    absl::StatusOr<Entries> entries = EntriesOf(folder);
    if (entries.ok()) return *std::move(entries);
    Skip({folder}, entries.status().message());
    return {};
  }

  // Takes the files that belong to `file` out of `others`.
  void AddLoneFile(const fs::path& file, std::vector<fs::path>& others) {
    const std::string name = file.stem();
    FilesByVersion* const versions = VersionsOf(name, file);
    if (versions == nullptr) return;
    const auto [entry, is_new] = versions->try_emplace(1);
    VersionFiles& files = entry->second;
    if (!is_new) {
      return Skip({file}, absl::StrCat(Quoted(files.place.string()),
                                       " has the same name and version"));
    }
    files = {.place = Relative(file), .model = file};
    files.labels = Take(others, [&name](const fs::path& other) {
      return IsLabels(other) && other.stem().stem() == name;
    });
    if (ExtensionOf(file) != ".onnx") return;
    // Such as NAME.onnx.data and NAME.onnx_data.
    const auto is_data = [&name](const fs::path& other) {
      return !IsModel(other) && !IsLabels(other) &&
             other.filename().string().starts_with(name + ".");
    };
    std::ranges::copy_if(others, std::back_inserter(files.data), is_data);
    std::erase_if(others, is_data);
  }

  void AddModelFolder(const fs::path& folder) {
    FilesByVersion* const versions = VersionsOf(folder.filename(), folder);
    if (versions == nullptr) return;
    Entries entries = Open(folder);
    const fs::path labels = Take(entries.files, IsLabels);
    for (const fs::path& child : entries.folders) {
      const int64_t number =
          ParseVersionNumber(child.filename().string()).value_or(0);
      if (number > 0) {
        (*versions)[number] = VersionIn(child, labels);
      } else {
        Skip({child}, "a version is a number from 1 on, with no leading zero");
      }
    }
    if (versions->empty()) {
      listing_.skipped.push_back(
          absl::StrCat(Quoted(Relative(folder).string()),
                       " in --model_dir has no versions, such as "
                       "NAME/1/model.onnx; any that were served still are"));
      return;
    }
    Skip(entries.files,
         "beside versions, the server reads only a labels.txt, and it takes "
         "its settings from flags");
  }

  VersionFiles VersionIn(const fs::path& folder, const fs::path& labels) {
    Entries entries = Open(folder);
    VersionFiles files = {.place = Relative(folder)};
    files.model = Take(entries.files, [](const fs::path& file) {
      return IsModel(file) &&
             absl::EqualsIgnoreCase(file.stem().string(), "model");
    });
    files.labels = Take(entries.files, IsLabels);
    if (files.labels.empty()) files.labels = labels;
    if (ExtensionOf(files.model) == ".onnx") {
      files.data = std::move(entries.files);
      for (const fs::path& child : entries.folders) {
        std::ranges::move(Open(child).files, std::back_inserter(files.data));
      }
      return files;
    }
    for (const auto& rest : {entries.folders, entries.files}) {
      Skip(rest,
           "a version is one model.qconv, model.onnx or model.tflite, and a "
           "labels.txt");
    }
    return files;
  }

  const fs::path root_;
  Listing listing_;
};

}  // namespace

std::string VersionFiles::Stamp() const {
  std::vector<fs::path> paths = data;
  paths.insert(paths.end(), {model, labels});
  std::string stamp;
  for (const fs::path& path : paths) {
    struct stat facts = {};
    stat(path.c_str(), &facts);
    // Unlike the time of modification, no copy can preserve this one.
    absl::StrAppend(&stamp, path.string(), " ", facts.st_ino, " ",
                    facts.st_size, " ", facts.st_ctim.tv_sec, " ",
                    facts.st_ctim.tv_nsec, "\n");
  }
  return stamp;
}

bool VersionFiles::is_native() const { return RankOf(model) == 0; }

absl::StatusOr<Listing> ListModelFolder(const fs::path& folder) {
  return Lister(folder).List();
}

}  // namespace qconv::server
