#include "engine/opencl/execution/steps.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <variant>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "engine/graph/dataflow.h"
#include "engine/tensor/errors.h"
#include "kernels/layers/any_layer.h"
#include "kernels/opencl/variant.h"
#include "kernels/reference/reference.h"

namespace qconv::opencl {
namespace {

// No lowering is offered more followers.
constexpr int kMaxFollowers = 8;

// A variant's offer to compute a task.
struct Claim {
  const Variant* variant = nullptr;
  std::unique_ptr<Lowering> lowering = nullptr;
  OperationRun run;
};

class StepMaker {
 public:
  StepMaker(Runtime& runtime, std::shared_ptr<const Model> model,
            std::atomic<int64_t>& bytes_left, bool makes_blocks)
      : runtime_(runtime),
        model_(std::move(model)),
        flow_(model_->Flow()),
        bytes_left_(bytes_left),
        makes_blocks_(makes_blocks) {}

  // The claim, from `within.first` on, of the first variant after `after` that
  // takes that operation. It has no variant if there is none.
  Claim NextClaim(OperationRun within, const Variant* after = nullptr) const {
    const Layer& layer = model_->operations[within.first].layer;
    OperationRun chain = {.first = within.first};
    while (chain.count < std::min(within.count, 1 + kMaxFollowers) &&
           Continues(chain)) {
      ++chain.count;
    }
    const std::vector<const Variant*> variants = Candidates(layer);
    auto next = after == nullptr ? variants.begin()
                                 : std::ranges::find(variants, after) + 1;
    for (; next != variants.end(); ++next) {
      std::unique_ptr<Lowering> lowering =
          (*next)->lower(layer, runtime_.context->traits);
      if (lowering == nullptr) continue;
      const int claimed = lowering->Claim(TaskOf(chain).Followers());
      if (claimed == Lowering::kDeclined) continue;
      return {*next, std::move(lowering), {chain.first, 1 + claimed}};
    }
    return {.run = {.first = within.first}};
  }

  // Steps for the operations of `claim`: its own, or those of later variants if
  // it fails.
  absl::StatusOr<std::vector<Step>> Prepare(Claim claim) const {
    std::vector<Step> steps;
    for (OperationRun left = claim.run; left.count > 0;) {
      if (!steps.empty()) claim = NextClaim(left);
      absl::StatusOr<Step> step = PrepareFirst(std::exchange(claim, {}), left);
      if (!step.ok()) {
        return WithPrefix(model_->operations[left.first].error_prefix,
                          step.status());
      }
      left = {step->task.run().end(), left.end() - step->task.run().end()};
      steps.push_back(*std::move(step));
    }
    return steps;
  }

  absl::StatusOr<std::shared_ptr<KernelStep>> Build(
      const Variant& variant, std::unique_ptr<Lowering> lowering,
      const Task& task) const {
    const int64_t size = lowering->constant_bytes();
    if (bytes_left_.fetch_sub(size) < size) {
      bytes_left_ += size;
      return absl::ResourceExhaustedError(
          "weights: packed for the device, the model would pass "
          "max_model_bytes");
    }
    auto kernel = KernelStep::Create(runtime_, model_, task, variant,
                                     std::move(lowering));
    if (kernel.ok() || absl::IsCancelled(kernel.status())) return kernel;
    bytes_left_ += size;
    ++runtime_.kernel_fallbacks;
    absl::Status failure =
        WithPrefix(absl::StrCat(variant.name, ": "), kernel.status());
    LOG_EVERY_N_SEC(WARNING, 1)
        << runtime_.id << " passes over " << failure.message();
    return failure;
  }

  Task TaskOf(OperationRun run) const { return {*model_, run, flow_}; }

 private:
  // Whether the operation after `run` may join it.
  bool Continues(OperationRun run) const {
    const int value = model_->operations[run.last()].output;
    if (std::ranges::count(flow_.readers(value), run.end()) != 1) return false;
    return makes_blocks_ || flow_.SoleReader(value) == run.end() ||
           std::holds_alternative<Binarize>(
               model_->operations[run.end()].layer);
  }

  // In the order in which they are tried.
  std::vector<const Variant*> Candidates(const Layer& layer) const {
    const auto only = std::ranges::find(
        runtime_.variants, runtime_.options.variant, &Variant::name);
    // The steps of a chosen block still need variants of their own.
    const bool takes_others =
        runtime_.options.variant.empty() ||
        (!makes_blocks_ &&
         ((only != runtime_.variants.end() && only->makes_blocks) ||
          ConvShapeOf(layer) == nullptr));
    std::vector<const Variant*> candidates;
    for (const Variant& variant : runtime_.variants) {
      if (variant.makes_blocks != makes_blocks_) continue;
      if (variant.name == runtime_.options.variant) {
        candidates.insert(candidates.begin(), &variant);
      } else if (takes_others) {
        candidates.push_back(&variant);
      }
    }
    return candidates;
  }

  absl::StatusOr<Step> PrepareFirst(Claim claim, OperationRun within) const {
    // The host would be far too slow for a convolution.
    if (claim.variant == nullptr &&
        ConvShapeOf(model_->operations[within.first].layer) == nullptr) {
      return Step{TaskOf(claim.run)};
    }
    absl::Status failure =
        absl::UnimplementedError("no variant takes the layer");
    for (; claim.variant != nullptr; claim = NextClaim(within, claim.variant)) {
      const Task task = TaskOf(claim.run);
      auto kernel = Build(*claim.variant, std::move(claim.lowering), task);
      if (kernel.ok()) return Step{task, *std::move(kernel)};
      if (absl::IsCancelled(kernel.status())) return kernel.status();
      failure = kernel.status();
    }
    return failure;
  }

  Runtime& runtime_;
  const std::shared_ptr<const Model> model_;
  const Dataflow flow_;
  std::atomic<int64_t>& bytes_left_;
  const bool makes_blocks_;
};

}  // namespace

absl::StatusOr<std::vector<Step>> PrepareSteps(
    Runtime& runtime, const std::shared_ptr<const Model>& model,
    std::atomic<int64_t>& bytes_left) {
  const StepMaker maker(runtime, model, bytes_left, /*makes_blocks=*/false);
  const int count = static_cast<int>(model->operations.size());
  std::vector<Claim> claims;
  for (int first = 0; first < count; first = claims.back().run.end()) {
    claims.push_back(maker.NextClaim({first, count - first}));
  }
  std::vector<absl::StatusOr<std::vector<Step>>> parts(claims.size(),
                                                       std::vector<Step>());
  std::atomic<bool> failed = false;
  InParallel(static_cast<int>(claims.size()), [&](int index) {
    if (failed) return;
    parts[index] = maker.Prepare(std::move(claims[index]));
    if (!parts[index].ok()) failed = true;
  });
  std::vector<Step> steps;
  for (absl::StatusOr<std::vector<Step>>& part : parts) {
    if (!part.ok()) return part.status();
    std::ranges::move(*part, std::back_inserter(steps));
  }
  return steps;
}

std::vector<Block> PrepareBlocks(Runtime& runtime,
                                 const std::shared_ptr<const Model>& model,
                                 std::span<const Step> steps,
                                 std::atomic<int64_t>& bytes_left) {
  const StepMaker maker(runtime, model, bytes_left, /*makes_blocks=*/true);
  const int count = static_cast<int>(model->operations.size());
  std::vector<Claim> claims;
  std::vector<Block> blocks;
  for (size_t s = 0; s < steps.size(); ++s) {
    const int first = steps[s].task.run().first;
    Claim claim = maker.NextClaim({first, count - first});
    if (claim.variant == nullptr) continue;
    const auto last = std::ranges::find(
        steps.subspan(s), claim.run.end(),
        [](const Step& step) { return step.task.run().end(); });
    if (last == steps.end()) continue;
    claims.push_back(std::move(claim));
    blocks.push_back({s, static_cast<size_t>(last - steps.begin()) + 1});
    s = blocks.back().end_step - 1;
  }
  InParallel(static_cast<int>(claims.size()), [&](int index) {
    auto& [variant, lowering, run] = claims[index];
    blocks[index].kernel =
        maker.Build(*variant, std::move(lowering), maker.TaskOf(run))
            .value_or(nullptr);
  });
  std::erase_if(blocks, [](const Block& block) { return !block.kernel; });
  return blocks;
}

absl::Status RunOnHost(const Task& task, const Plan& plan,
                       std::span<const Image> images,
                       std::span<const cl_mem> tensors, CommandQueue& queue) {
  std::vector<std::vector<uint8_t>> copies;
  for (const int value : task.values())
    copies.emplace_back(images.size() * plan.image_bytes[value]);
  const size_t inputs = copies.size() - 1;
  for (size_t k = 0; k < inputs; ++k)
    QCONV_RETURN_IF_ERROR(queue.Read(tensors[k], copies[k]));
  QCONV_RETURN_IF_ERROR(queue.Finish());
  for (size_t n = 0; n < images.size(); ++n) {
    const auto image_of = [&](size_t k) {
      return copies[k].data() + n * plan.image_bytes[task.values()[k]];
    };
    std::vector<const uint8_t*> sources(inputs);
    for (size_t k = 0; k < inputs; ++k) sources[k] = image_of(k);
    reference::Run(task.first().layer, task.GeometriesIn(plan).front(), sources,
                   image_of(inputs), images[n].index);
  }
  return queue.Write(tensors.back(), copies.back());
}

}  // namespace qconv::opencl
