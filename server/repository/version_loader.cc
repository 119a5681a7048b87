#include "server/repository/version_loader.h"

#include <filesystem>
#include <future>
#include <memory>
#include <span>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/integers.h"
#include "base/read_file.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/text_file.h"
#include "engine/model/model.h"
#include "engine/support/priority.h"
#include "engine/tensor/errors.h"
#include "qconv/model_file.h"
#include "server/repository/warm_up.h"

namespace qconv::server {
namespace {

// The file, and the copies that checking and parsing it make.
constexpr int64_t kHeldCopies = 3;
constexpr int64_t kMaxLabelsBytes = 16 << 20;

absl::StatusOr<int64_t> SizeOf(const std::filesystem::path& path) {
  std::error_code error;
  const auto size =
      static_cast<int64_t>(std::filesystem::file_size(path, error));
  // That includes a pipe, which could block for good.
  if (error)
    return absl::ErrnoToStatus(error.value(), path.filename().string());
  return size;
}

// Many files start with a class "background", which would shift every label.
absl::StatusOr<ClassLabels> ReadLabels(const std::filesystem::path& path,
                                       const Model& model) {
  QCONV_ASSIGN_OR_RETURN(const int64_t size, SizeOf(path));
  QCONV_RETURN_IF_ERROR(CheckLimit("the size of its labels", size,
                                   "for one file", kMaxLabelsBytes));
  QCONV_ASSIGN_OR_RETURN(ClassLabels labels, ReadLines(path));
  std::vector<int64_t> class_counts;
  for (const int output : model.outputs) {
    const std::vector<int64_t>& shape = model.values[output].shape;
    int64_t classes = 1;
    for (const int64_t axis : std::span(shape).subspan(1)) {
      if (axis == kAnySize) return labels;
      classes = SaturatingProduct({classes, axis});
    }
    if (classes == std::ssize(labels)) return labels;
    class_counts.push_back(classes);
  }
  return WrongField(
      absl::StrCat("the number of lines in ", Quoted(path.filename().string())),
      labels.size(),
      "the classes of one of the model's outputs: ", Text(class_counts));
}

}  // namespace

absl::StatusOr<ModelVersion> VersionLoader::Load(const VersionFiles& files,
                                                 bool await_accelerators) {
  ModelVersion version;
  {
    Reservation memory(memory_);
    QCONV_ASSIGN_OR_RETURN(const v1::Model model, Read(files, memory));
    QCONV_ASSIGN_OR_RETURN(version.model, Pin(model, ""));
    for (const std::unique_ptr<Device>& device : engine_.devices()) {
      if (!await_accelerators || !device->info().is_accelerator) continue;
      // The CPU serves a model that an accelerator cannot.
      Pin(model, device->info().id).IgnoreError();
    }
  }
  if (!files.labels.empty()) {
    QCONV_ASSIGN_OR_RETURN(ClassLabels labels,
                           ReadLabels(files.labels, *version.model->model()));
    version.labels = std::make_shared<ClassLabels>(std::move(labels));
  }
  QCONV_RETURN_IF_ERROR(
      WarmUp(engine_, version.model, max_input_bytes_, {.flag = &stopped_}));
  return version;
}

void VersionLoader::Stop() {
  stopped_ = true;
  engine_.DropCancelled();
}

absl::StatusOr<v1::Model> VersionLoader::Read(const VersionFiles& files,
                                              Reservation& memory) const {
  if (files.model.empty()) {
    return absl::NotFoundError(
        "it has no model.qconv, model.onnx or model.tflite");
  }
  QCONV_ASSIGN_OR_RETURN(int64_t size, SizeOf(files.model));
  for (const std::filesystem::path& path : files.data) {
    QCONV_ASSIGN_OR_RETURN(const int64_t more, SizeOf(path));
    size = SaturatingSum(size, more);
  }
  QCONV_RETURN_IF_ERROR(CheckLimit("its size", size, "twice max_model_bytes",
                                   2 * engine_.limits().model_bytes));
  // Requests keep the other half of their memory.
  QCONV_RETURN_IF_ERROR(
      memory.Grow(SaturatingProduct({kHeldCopies, size}), Priority::kLow));
  QCONV_ASSIGN_OR_RETURN(const std::string bytes,
                         files.is_native() ? ReadFile(files.model)
                                           : importer_.Import(files, stopped_));
  return ParseModelFile(bytes);
}

absl::StatusOr<ModelHandle> VersionLoader::Pin(const v1::Model& model,
                                               const std::string& device) {
  std::promise<absl::StatusOr<ModelHandle>> promise;
  std::future<absl::StatusOr<ModelHandle>> loaded = promise.get_future();
  loader_.LoadModel(model,
                    {.retention = Retention::kPinned,
                     .device = device,
                     .cancellation = {.flag = &stopped_}},
                    [promise = std::move(promise)](
                        const absl::StatusOr<ModelHandle>& handle) mutable {
                      promise.set_value(handle);
                    });
  return loaded.get();
}

}  // namespace qconv::server
