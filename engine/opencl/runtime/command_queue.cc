#include "engine/opencl/runtime/command_queue.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <memory>
#include <mutex>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/integers.h"
#include "base/status_macros.h"
#include "engine/cpu/threads/processor.h"
#include "engine/opencl/runtime/api.h"
#include "engine/opencl/runtime/platform.h"
#include "kernels/opencl/variant.h"

namespace qconv::opencl {
namespace {

constexpr int64_t kStagingBytes = 32 << 20;
// The host copies one chunk while the bus moves another. An H200's bus moves 53
// GB/s, and a core copies 5 to 10, so several threads share a chunk.
constexpr int64_t kChunkBytes = 4 << 20;
constexpr int64_t kCopyTaskBytes = 256 << 10;
constexpr int kMaxCopyThreads = 6;

// Visits bytes [begin, end) of the concatenation of `parts`.
template <typename Byte, typename Visit>
void ForEachPiece(std::span<Byte* const> parts, int64_t part_bytes,
                  int64_t begin, int64_t end, Visit visit) {
  while (begin < end) {
    const int64_t offset = begin % part_bytes;
    const int64_t size = std::min(part_bytes - offset, end - begin);
    visit(std::span<Byte>(parts[begin / part_bytes] + offset, size));
    begin += size;
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<CommandQueue>> CommandQueue::Create(
    const Context& context, int index) {
  std::unique_ptr<CommandQueue> queue(new CommandQueue(context, index));
  QCONV_ASSIGN_OR_RETURN(
      queue->handle_,
      QCONV_CL_CREATE(context.api, clCreateCommandQueue, context.handle.get(),
                      context.device,
                      index == kUtilityQueue ? CL_QUEUE_PROFILING_ENABLE : 0));
  QCONV_ASSIGN_OR_RETURN(
      queue->probe_,
      QCONV_CL_CREATE(context.api, clCreateBuffer, context.handle.get(),
                      CL_MEM_READ_WRITE, 1, nullptr));
  // Drivers allocate at first use, which must not be when memory has run out.
  QCONV_RETURN_IF_ERROR(queue->Probe());
  return queue;
}

CommandQueue::~CommandQueue() {
  if (staging_ == nullptr) return;
  LogIfError(QCONV_CL(context_.api, clEnqueueUnmapMemObject, handle_.get(),
                      pinned_.get(), staging_, 0, nullptr, nullptr));
  LogIfError(Finish());
}

absl::Status CommandQueue::Write(cl_mem buffer,
                                 std::span<const uint8_t* const> parts,
                                 int64_t part_bytes) {
  const int64_t total = std::ssize(parts) * part_bytes;
  for (int64_t begin = 0; begin < total; begin += kChunkBytes) {
    const int64_t size = std::min(kChunkBytes, total - begin);
    QCONV_ASSIGN_OR_RETURN(uint8_t* const staged, Stage(size));
    ShareCopy(size, [&](int64_t first, int64_t end) {
      uint8_t* next = staged + first;
      ForEachPiece(parts, part_bytes, begin + first, begin + end,
                   [&](std::span<const uint8_t> piece) {
                     next = std::ranges::copy(piece, next).out;
                   });
    });
    QCONV_RETURN_IF_ERROR(QCONV_CL(context_.api, clEnqueueWriteBuffer,
                                   handle_.get(), buffer, CL_FALSE, begin, size,
                                   staged, 0, nullptr, nullptr));
    if (size == kChunkBytes) QCONV_RETURN_IF_ERROR(Flush());
  }
  return absl::OkStatus();
}

absl::Status CommandQueue::Read(cl_mem buffer, std::span<uint8_t* const> parts,
                                int64_t part_bytes, int64_t offset) {
  const int64_t total = std::ssize(parts) * part_bytes;
  for (int64_t begin = 0; begin < total; begin += kChunkBytes) {
    const int64_t size = std::min(kChunkBytes, total - begin);
    QCONV_ASSIGN_OR_RETURN(uint8_t* const staged, Stage(size));
    // An event costs microseconds, which only a whole chunk repays.
    cl_event done = nullptr;
    QCONV_RETURN_IF_ERROR(QCONV_CL(context_.api, clEnqueueReadBuffer,
                                   handle_.get(), buffer, CL_FALSE,
                                   offset + begin, size, staged, 0, nullptr,
                                   size == kChunkBytes ? &done : nullptr));
    const int64_t first_part = begin / part_bytes;
    reads_.push_back(
        {.done = {done, {&context_.api}},
         .staged = {staged, static_cast<size_t>(size)},
         .parts = {parts.begin() + first_part,
                   parts.begin() + CeilDiv(begin + size, part_bytes)},
         .part_bytes = part_bytes,
         .begin = begin - first_part * part_bytes});
  }
  return absl::OkStatus();
}

absl::Status CommandQueue::Read(cl_mem buffer, std::span<uint8_t> bytes,
                                int64_t offset) {
  uint8_t* const data = bytes.data();
  return Read(buffer, {&data, 1}, std::ssize(bytes), offset);
}

absl::Status CommandQueue::Fill(cl_mem buffer, int64_t size_bytes,
                                uint8_t value) {
  busy_ = true;
  return QCONV_CL(context_.api, clEnqueueFillBuffer, handle_.get(), buffer,
                  &value, 1, 0, size_bytes, 0, nullptr, nullptr);
}

absl::Status CommandQueue::Run(cl_kernel kernel,
                               std::span<const cl_mem> buffers,
                               const Launch& launch, Handle<cl_event>* event) {
  const Api& api = context_.api;
  cl_uint argument = 0;
  for (const cl_mem& buffer : buffers) {
    QCONV_RETURN_IF_ERROR(QCONV_CL(api, clSetKernelArg, kernel, argument++,
                                   sizeof(cl_mem),
                                   static_cast<const void*>(&buffer)));
  }
  for (const int32_t& scalar : launch.scalars) {
    QCONV_RETURN_IF_ERROR(QCONV_CL(api, clSetKernelArg, kernel, argument++,
                                   sizeof(scalar), &scalar));
  }
  // POCL before 6.0 aborts the process if two queues run one kernel at once,
  // at different sizes. One kernel fills a CPU, so its queues take turns.
  std::unique_lock turn(context_.launch_mutex, std::defer_lock);
  if (!context_.traits.is_gpu) {
    turn.lock();
    cl_command_queue last =
        std::exchange(context_.launching_queue, handle_.get());
    if (last != nullptr && last != handle_.get())
      LogIfError(QCONV_CL(api, clFinish, last));
  }
  busy_ = true;
  cl_event done = nullptr;
  QCONV_RETURN_IF_ERROR(
      QCONV_CL(api, clEnqueueNDRangeKernel, handle_.get(), kernel,
               launch.global.size(), nullptr, launch.global.data(),
               launch.local[0] == 0 ? nullptr : launch.local.data(), 0, nullptr,
               event == nullptr && context_.traits.is_gpu ? nullptr : &done));
  if (done != nullptr)
    (event == nullptr ? launches_.emplace_back() : *event) = {done, {&api}};
  return absl::OkStatus();
}

absl::Status CommandQueue::Flush() {
  return QCONV_CL(context_.api, clFlush, handle_.get());
}

absl::Status CommandQueue::Finish() {
  const Api& api = context_.api;
  bool finished = false;
  for (const PendingRead& read : reads_) {
    if (cl_event done = read.done.get(); done != nullptr) {
      QCONV_RETURN_IF_ERROR(QCONV_CL(api, clWaitForEvents, 1, &done));
    } else if (!std::exchange(finished, true)) {
      QCONV_RETURN_IF_ERROR(QCONV_CL(api, clFinish, handle_.get()));
    }
    ShareCopy(std::ssize(read.staged), [&](int64_t first, int64_t end) {
      const uint8_t* next = read.staged.data() + first;
      ForEachPiece(std::span(read.parts), read.part_bytes, read.begin + first,
                   read.begin + end, [&](std::span<uint8_t> piece) {
                     std::memcpy(piece.data(), next, piece.size());
                     next += piece.size();
                   });
    });
  }
  if (!finished) QCONV_RETURN_IF_ERROR(QCONV_CL(api, clFinish, handle_.get()));
  reads_.clear();
  staged_bytes_ = 0;
  busy_ = false;
  for (const Handle<cl_event>& launch : std::exchange(launches_, {})) {
    cl_event event = launch.get();
    QCONV_RETURN_IF_ERROR(QCONV_CL(api, clWaitForEvents, 1, &event));
  }
  return absl::OkStatus();
}

void CommandQueue::Abandon() {
  reads_.clear();
  if (busy_) LogIfError(Finish());
}

absl::StatusOr<std::chrono::nanoseconds> CommandQueue::TimeBetween(
    cl_event first, cl_profiling_info from, cl_event last) const {
  cl_ulong begin = 0;
  cl_ulong end = 0;
  QCONV_RETURN_IF_ERROR(QCONV_CL(context_.api, clGetEventProfilingInfo, first,
                                 from, sizeof(begin), &begin, nullptr));
  QCONV_RETURN_IF_ERROR(QCONV_CL(context_.api, clGetEventProfilingInfo, last,
                                 CL_PROFILING_COMMAND_END, sizeof(end), &end,
                                 nullptr));
  return std::chrono::nanoseconds(end - begin);
}

absl::Status CommandQueue::Probe() {
  QCONV_RETURN_IF_ERROR(Fill(probe_.get(), 1, 0));
  return Finish();
}

void CommandQueue::ShareCopy(int64_t size_bytes,
                             absl::FunctionRef<void(int64_t, int64_t)> copy) {
  const int64_t tasks = size_bytes / kCopyTaskBytes;
  // Waking a thread takes as long as one task.
  if (tasks < 3 || !context_.traits.is_gpu) return copy(0, size_bytes);
  if (!copiers_) {
    copiers_.emplace(
        std::clamp(cpu::UsableCores() / kBatchQueues, 1, kMaxCopyThreads));
  }
  copiers_->Run(tasks, [&](int64_t task, int /*thread*/) {
    copy(size_bytes * task / tasks, size_bytes * (task + 1) / tasks);
  });
}

absl::StatusOr<uint8_t*> CommandQueue::Stage(int64_t size_bytes) {
  const Api& api = context_.api;
  if (staging_ == nullptr) {
    QCONV_ASSIGN_OR_RETURN(
        pinned_, QCONV_CL_CREATE(api, clCreateBuffer, context_.handle.get(),
                                 CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                                 kStagingBytes, nullptr));
    cl_int code = CL_SUCCESS;
    void* const mapped = api.clEnqueueMapBuffer(
        handle_.get(), pinned_.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
        kStagingBytes, 0, nullptr, nullptr, &code);
    QCONV_RETURN_IF_ERROR(StatusOf("clEnqueueMapBuffer", code));
    staging_ = static_cast<uint8_t*>(mapped);
  }
  if (staged_bytes_ + size_bytes > kStagingBytes)
    QCONV_RETURN_IF_ERROR(Finish());
  busy_ = true;
  return staging_ +
         std::exchange(staged_bytes_, RoundUp(staged_bytes_ + size_bytes, 256));
}

}  // namespace qconv::opencl
