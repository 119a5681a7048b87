// Runs neighbouring steps of a model in one launch, where they are small.

#ifndef QCONV_ENGINE_OPENCL_EXECUTION_CHAINS_H_
#define QCONV_ENGINE_OPENCL_EXECUTION_CHAINS_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/model/plan.h"
#include "engine/opencl/execution/buffer_assignment.h"
#include "engine/opencl/execution/runtime.h"
#include "engine/opencl/execution/steps.h"
#include "kernels/opencl/nvidia/chain/chain_table.h"
#include "kernels/opencl/nvidia/chain/link.h"

namespace qconv::opencl {

// Thread-safe.
class Chains {
 public:
  static constexpr std::string_view kKernelName = "int8_chain";
  // Launches that end sooner have not failed, as a look at a counter in the
  // level 2 cache takes over 100 ns. That saves reading their Report.
  static constexpr std::chrono::nanoseconds kSoonestFailure{int64_t{10} *
                                                            nvidia::kMostPolls};

  // One launch.
  struct Call {
    size_t end_step() const { return first_step + chain.starts.size() - 1; }

    size_t first_step = 0;
    nvidia::ChainLaunch chain;
  };

  // The launches for one size and batch, in order.
  struct Schedule {
    std::vector<Call> calls;
    MemoryPool::Loan stages;
  };

  // What the launches on one queue have left there.
  class Report {
   public:
    // Whether their outputs are wrong.
    bool failed() const { return !words_.empty() && words_.front() != 0; }
    // From its start to that of the next. Steps that run at once share a time.
    std::chrono::nanoseconds TimeOf(const Call& call, size_t step) const;

   private:
    friend class Chains;
    std::vector<uint32_t> words_;
  };

  // Null if the device, the options or `bytes_left` rule chains out, or if the
  // kernel fails. Slow. `steps` and `assignment` must outlive the result.
  static std::unique_ptr<Chains> Create(Runtime& runtime,
                                        std::span<const Step> steps,
                                        const BufferAssignment& assignment,
                                        int64_t bytes_left);

  int64_t size_bytes() const { return constant_bytes_; }

  // The caller must hold no loan and no queue.
  absl::StatusOr<Schedule> MakeSchedule(const Plan& plan, int64_t batch) const;

  // `buffers` are as BufferAssignment numbers them. `event` may be null.
  absl::Status Enqueue(CommandQueue& queue, const Schedule& schedule,
                       const Call& call, std::span<const Buffer> buffers,
                       Handle<cl_event>* event) const;

  // Waits for the queue.
  absl::StatusOr<Report> ReadReport(CommandQueue& queue,
                                    const Schedule& schedule) const;

 private:
  struct StepLink {
    // Null if the kernel does not take the step.
    std::unique_ptr<nvidia::Link> link;
    int64_t constants = 0;
  };

  Chains(Runtime& runtime, std::span<const Step> steps,
         const BufferAssignment& assignment);

  // Whether the link of `step` runs at any size, and also alone. Others need a
  // neighbour, as this kernel takes longer to start than theirs.
  bool Insists(size_t step) const;
  // Whether any size could have a launch.
  bool HasUse() const;
  absl::Status Prepare();
  // The link of `step` is in its place, but has no stages if it has none at
  // this size.
  nvidia::PlacedLink Place(size_t step, const Geometry& geometry,
                           int64_t batch) const;
  absl::Status UploadStages(std::span<const nvidia::Stage> stages,
                            Schedule& schedule) const;
  absl::StatusOr<ProgramCache::Verdict> CheckSomeLinks() const;
  absl::StatusOr<ProgramCache::Verdict> CheckLink(size_t step) const;

  Runtime& runtime_;
  const std::span<const Step> steps_;
  const BufferAssignment& assignment_;
  const int groups_;
  // Per step.
  std::vector<StepLink> links_;
  int64_t constant_bytes_ = 0;
  std::shared_ptr<Program> program_;
  // Per queue its ChainState, and then the constants.
  MemoryPool::Loan memory_;
};

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_EXECUTION_CHAINS_H_
