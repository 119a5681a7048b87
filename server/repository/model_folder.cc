#include "server/repository/model_folder.h"

#include <algorithm>
#include <condition_variable>
#include <functional>
#include <stop_token>
#include <vector>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "base/printable.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "engine/support/overload.h"

namespace qconv::server {
namespace {

absl::Status ShuttingDown() {
  return absl::UnavailableError("the server is shutting down");
}

// Null if there are none.
const FilesByVersion* FilesOf(const Listing& listing, const std::string& name) {
  const auto found = listing.models.find(name);
  return found == listing.models.end() ? nullptr : &found->second;
}

std::string StampOf(const FilesByVersion* files) {
  if (files == nullptr) return "gone";
  std::string stamp;
  for (const auto& [number, version] : *files) {
    absl::StrAppend(&stamp, number, " ", version.Stamp());
  }
  return stamp;
}

}  // namespace

absl::Status ModelFolder::Start(std::chrono::nanoseconds poll_period) {
  if (path_.empty()) return absl::OkStatus();
  QCONV_RETURN_IF_ERROR(ReadAll(Occasion::kStart));
  if (poll_period.count() == 0) return absl::OkStatus();
  poller_ = std::jthread([this, poll_period](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any never;
    std::unique_lock lock(mutex);
    while (!never.wait_for(lock, stop, poll_period,
                           [&stop] { return stop.stop_requested(); })) {
      Schedule(Occasion::kPoll, poll_is_due_);
    }
  });
  return absl::OkStatus();
}

void ModelFolder::Load(std::string name, Done done) {
  worker_.Post(
      [this, name = std::move(name), done = std::move(done)]() mutable {
        done(Change(name, /*unloaded=*/false));
      });
}

void ModelFolder::Unload(std::string name, Done done) {
  worker_.Post(
      [this, name = std::move(name), done = std::move(done)]() mutable {
        done(Change(name, /*unloaded=*/true));
      });
}

ModelFolder::Problems ModelFolder::problems() const {
  const std::lock_guard lock(mutex_);
  return problems_;
}

void ModelFolder::Schedule(Occasion occasion, std::atomic<bool>& is_due) {
  if (path_.empty() || is_due.exchange(true)) return;
  worker_.Post([this, occasion, &is_due] {
    is_due = false;
    const absl::Status read = ReadAll(occasion);
    const std::string cause(read.message());
    if (!read.ok() && logged_.insert(cause).second) {
      LOG(WARNING) << "the models stay as they are: " << Printable(cause);
    }
  });
}

absl::Status ModelFolder::ReadAll(Occasion occasion) {
  QCONV_ASSIGN_OR_RETURN(const Listing listing, List());
  std::set<std::string> names;
  for (const auto& [name, model] : models_) names.insert(name);
  for (const auto& [name, files] : listing.models) names.insert(name);
  for (const std::string& name : names) {
    const FilesByVersion* const files = FilesOf(listing, name);
    Update(name, files, occasion);
    if (occasion != Occasion::kStart || !files->contains(1)) continue;
    // The other kinds may have a version to fall back on, or be there only as
    // the sources of .qconv files.
    const VersionFiles& first = files->at(1);
    if (first.is_native() && !first.place.has_parent_path()) {
      QCONV_RETURN_IF_ERROR(models_[name].versions[1].problem);
    }
  }
  return absl::OkStatus();
}

absl::Status ModelFolder::Change(const std::string& name, bool unloaded) {
  if (path_.empty()) {
    return absl::FailedPreconditionError(
        "the server has no --model_dir; use CreateModel and DeleteModel of "
        "qconv.v1.ConvService");
  }
  // The name is only ever compared with the folder's, so it cannot be a path.
  QCONV_ASSIGN_OR_RETURN(const Listing listing, List());
  const FilesByVersion* const files = FilesOf(listing, name);
  const bool has_files = files != nullptr && !files->empty();
  if (!has_files && !(unloaded && models_.contains(name))) {
    return absl::NotFoundError(absl::StrCat(
        "--model_dir has no model with the name ", Quoted(name),
        "; expected the NAME of NAME.onnx, NAME/1/model.onnx or the like"));
  }
  models_[name].unloaded = unloaded;
  Update(name, files, Occasion::kRequest);
  if (loader_.stopped()) return ShuttingDown();
  if (unloaded) return absl::OkStatus();
  return models_[name].versions[files->rbegin()->first].problem;
}

absl::StatusOr<Listing> ModelFolder::List() {
  QCONV_ASSIGN_OR_RETURN(Listing listing, ListModelFolder(path_));
  for (const std::string& line : listing.skipped) {
    LOG_IF(WARNING, !logged_.contains(line)) << Printable(line);
  }
  logged_ = {listing.skipped.begin(), listing.skipped.end()};
  return listing;
}

void ModelFolder::Update(const std::string& name, const FilesByVersion* files,
                         Occasion occasion) {
  if (loader_.stopped()) return;
  Model& model = models_[name];
  const std::string stamp = StampOf(files);
  // Files that have changed since the last poll may still be on their way.
  if (std::exchange(model.stamp, stamp) != stamp &&
      occasion == Occasion::kPoll) {
    return;
  }
  if (files == nullptr) {
    Publish(name, {});
    // An unload outlasts the files.
    model.versions.clear();
    if (!model.unloaded) models_.erase(name);
    return;
  }
  std::map<int64_t, Version> versions;
  for (const auto& [number, version_files] : *files) {
    Version& version = versions[number];
    if (model.unloaded) {
      version.problem = absl::UnavailableError("unloaded");
      continue;
    }
    if (auto known = model.versions.extract(number)) {
      version = std::move(known.mapped());
    }
    Refresh(name, number, version_files, occasion, version);
  }
  const auto serves = [](const auto& entry) {
    return entry.second.served.has_value();
  };
  if (!model.unloaded && std::ranges::none_of(versions, serves)) {
    // Those whose files are gone stay until another takes their place.
    std::erase_if(model.versions, std::not_fn(serves));
    versions.merge(model.versions);
  }
  model.versions = std::move(versions);
  Publish(name, model);
}

void ModelFolder::Refresh(const std::string& name, int64_t number,
                          const VersionFiles& files, Occasion occasion,
                          Version& version) {
  const std::string stamp = files.Stamp();
  if (std::exchange(version.stamp, stamp) == stamp &&
      (version.problem.ok() || occasion == Occasion::kPoll)) {
    return;
  }
  // At the start the CPU answers while kernels are built. Later that would slow
  // down what the old version serves from an accelerator.
  absl::StatusOr<ModelVersion> loaded = UnlessOutOfMemory([&] {
    return loader_.Load(files,
                        /*await_accelerators=*/occasion != Occasion::kStart);
  });
  if (loaded.ok() && files.Stamp() != stamp) {
    loaded = absl::UnavailableError("it changed while it was read");
  }
  if (loaded.ok()) {
    loaded->name = name;
    loaded->number = number;
    version = {stamp, *std::move(loaded), absl::OkStatus()};
    return;
  }
  // The same files may do better at the next poll.
  if (IsOverload(loaded.status())) version.stamp.clear();
  const absl::Status problem(
      loaded.status().code(),
      Printable(absl::StrCat(Quoted(files.place.string()),
                             " in --model_dir: ", loaded.status().message())));
  LOG_IF(WARNING, problem != version.problem && !loader_.stopped())
      << "cannot serve " << problem.message();
  version.problem = problem;
}

void ModelFolder::Publish(const std::string& name, const Model& model) {
  std::vector<ModelVersion> served;
  Problems::mapped_type problems;
  for (const auto& [number, version] : model.versions) {
    if (version.served.has_value()) served.push_back(*version.served);
    if (!version.problem.ok()) problems[number] = version.problem.message();
  }
  const std::string before = store_.PinnedAs(name);
  const int64_t highest = served.empty() ? 0 : served.back().number;
  store_.SetVersions(name, std::move(served));
  if (!before.empty() && store_.PinnedAs(name) != before) {
    LOG(WARNING) << "the model " << Quoted(name)
                 << (highest == 0 ? " is no longer served"
                                  : absl::StrCat(" is now version ", highest));
  }
  const std::lock_guard lock(mutex_);
  problems_[name] = std::move(problems);
  if (problems_[name].empty()) problems_.erase(name);
}

}  // namespace qconv::server
