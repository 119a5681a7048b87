#include "engine/opencl/programs/program_cache.h"

#include <cstdint>
#include <iterator>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/opencl/programs/compiler.h"
#include "engine/opencl/programs/disk_cache.h"
#include "engine/opencl/runtime/api.h"
#include "engine/opencl/runtime/platform.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {
namespace {

constexpr int64_t kCapacityBytes = 256 << 20;
// A driver does not tell what a program costs it beside the source.
constexpr int64_t kProgramBytes = 256 << 10;

}  // namespace

ProgramCache::ProgramCache(const Context& context, const DiskCache& disk,
                           int max_builds)
    : context_(context),
      disk_(disk),
      builders_(max_builds),
      order_(kCapacityBytes) {}

absl::StatusOr<std::shared_ptr<Program>> ProgramCache::Get(
    const ProgramSource& source) {
  const std::string key =
      Digest(absl::StrCat(context_.identity, source.build_options, "\n",
                          source.needs_sm90a ? "sm_90a\n" : "\n", source.text));
  std::shared_ptr<Program> program;
  {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Program>& entry = programs_[key];
    if (entry == nullptr) {
      entry = std::make_shared<Program>();
      entry->key_ = key;
    }
    program = entry;
    for (const std::string& evicted :
         order_.Put(key, kProgramBytes + std::ssize(source.text))) {
      programs_.erase(evicted);
    }
  }
  const std::lock_guard lock(program->mutex_);
  if (program->program_ == nullptr)
    QCONV_RETURN_IF_ERROR(Build(source, *program));
  return program;
}

absl::Status ProgramCache::SelfCheck(
    Program& program, absl::FunctionRef<absl::StatusOr<std::string>()> describe,
    Test test) {
  const std::lock_guard lock(program.mutex_);
  if (program.verdict_.has_value()) return *program.verdict_;
  QCONV_ASSIGN_OR_RETURN(const std::string arguments, describe());
  const std::string key = absl::StrCat("self-check ", program.key_, arguments);
  if (disk_.Get(key).has_value()) return program.verdict_.emplace();
  QCONV_ASSIGN_OR_RETURN(const Verdict verdict, test());
  if (verdict.status.ok()) disk_.Put(key, "");
  return program.verdict_.emplace(verdict.status);
}

absl::Status ProgramCache::Build(const ProgramSource& source,
                                 Program& program) {
  builders_.acquire();
  const absl::Cleanup release = [this] { builders_.release(); };
  if (stopped_) return absl::CancelledError("the device is closing");
  const auto adopt = [&](absl::StatusOr<Handle<cl_program>> built) {
    if (!built.ok()) return built.status();
    for (Handle<cl_kernel>& kernel : program.kernels_) {
      auto created =
          QCONV_CL_CREATE(context_.api, clCreateKernel, built->get(), "run");
      if (!created.ok()) return created.status();
      kernel = *std::move(created);
    }
    program.program_ = *std::move(built);
    return absl::OkStatus();
  };

  const std::string key = absl::StrCat("program ", program.key_);
  if (const std::optional<std::string> binary = disk_.Get(key)) {
    const absl::Status loaded =
        adopt(BuildBinary(context_, *binary, source.build_options));
    if (loaded.ok()) return loaded;
    LogIfError(loaded);
  }
  QCONV_RETURN_IF_ERROR(adopt(BuildSource(context_, source)));
  if (disk_.enabled()) {
    const auto binary = BinaryOf(context_, program.program_.get());
    LogIfError(binary.status());
    if (binary.ok() && !binary->empty()) disk_.Put(key, *binary);
  }
  return absl::OkStatus();
}

}  // namespace qconv::opencl
