// OpenCL's C functions, found at run time so that the server starts without
// them, with checked calls and owning handles.

#ifndef QCONV_ENGINE_OPENCL_RUNTIME_API_H_
#define QCONV_ENGINE_OPENCL_RUNTIME_API_H_

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define QCONV_OPENCL_FUNCTIONS(X) \
  X(clBuildProgram)               \
  X(clCreateBuffer)               \
  X(clCreateCommandQueue)         \
  X(clCreateContext)              \
  X(clCreateKernel)               \
  X(clCreateProgramWithBinary)    \
  X(clCreateProgramWithSource)    \
  X(clEnqueueFillBuffer)          \
  X(clEnqueueMapBuffer)           \
  X(clEnqueueNDRangeKernel)       \
  X(clEnqueueReadBuffer)          \
  X(clEnqueueUnmapMemObject)      \
  X(clEnqueueWriteBuffer)         \
  X(clFinish)                     \
  X(clFlush)                      \
  X(clGetDeviceIDs)               \
  X(clGetDeviceInfo)              \
  X(clGetEventProfilingInfo)      \
  X(clGetPlatformIDs)             \
  X(clGetPlatformInfo)            \
  X(clGetProgramBuildInfo)        \
  X(clGetProgramInfo)             \
  X(clReleaseCommandQueue)        \
  X(clReleaseContext)             \
  X(clReleaseEvent)               \
  X(clReleaseKernel)              \
  X(clReleaseMemObject)           \
  X(clReleaseProgram)             \
  X(clSetKernelArg)               \
  X(clWaitForEvents)

// The absl::Status of a function that returns a code.
#define QCONV_CL(api, function, ...) \
  ::qconv::opencl::StatusOf(#function, (api).function(__VA_ARGS__))

// The absl::StatusOr<Handle> of a function whose last argument, left out here,
// receives a code.
#define QCONV_CL_CREATE(api, function, ...)                               \
  ::qconv::opencl::CreateHandle(api, #function, [&](cl_int* qconv_code) { \
    return (api).function(__VA_ARGS__, qconv_code);                       \
  })

namespace qconv::opencl {

// Tests replace entries to inject faults.
struct Api {
  // The library stays loaded, since drivers leave threads running in it.
  static absl::StatusOr<Api> Load(const char* library = "libOpenCL.so.1");

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming)
#define QCONV_DECLARE(function) decltype(&::function) function = nullptr;
  QCONV_OPENCL_FUNCTIONS(QCONV_DECLARE)
#undef QCONV_DECLARE
  // NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)
};

// A lack of memory is RESOURCE_EXHAUSTED, and any other failure INTERNAL.
absl::Status StatusOf(std::string_view function, cl_int code);

// For a failure that nobody can act on.
void LogIfError(const absl::Status& status);

struct Releaser {
  void operator()(cl_command_queue queue) const;
  void operator()(cl_context context) const;
  void operator()(cl_event event) const;
  void operator()(cl_kernel kernel) const;
  void operator()(cl_mem memory) const;
  void operator()(cl_program program) const;

  const Api* api = nullptr;
};

// The Api must outlive it.
template <typename Object>
using Handle = std::unique_ptr<std::remove_pointer_t<Object>, Releaser>;

template <typename Create>
auto CreateHandle(const Api& api, std::string_view function, Create create)
    -> absl::StatusOr<Handle<std::invoke_result_t<Create, cl_int*>>> {
  cl_int code = CL_SUCCESS;
  const auto object = create(&code);
  if (code != CL_SUCCESS) return StatusOf(function, code);
  return Handle<std::invoke_result_t<Create, cl_int*>>(object, {&api});
}

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_RUNTIME_API_H_
