#include "engine/opencl/runtime/api.h"

#include <CL/cl_ext.h>
#include <dlfcn.h>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"

namespace qconv::opencl {
namespace {

// Of the codes that the functions in Api return.
std::string_view CodeName(cl_int code) {
#define QCONV_NAME(name) \
  case name:             \
    return #name
  switch (code) {
    QCONV_NAME(CL_DEVICE_NOT_FOUND);
    QCONV_NAME(CL_DEVICE_NOT_AVAILABLE);
    QCONV_NAME(CL_COMPILER_NOT_AVAILABLE);
    QCONV_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    QCONV_NAME(CL_OUT_OF_RESOURCES);
    QCONV_NAME(CL_OUT_OF_HOST_MEMORY);
    QCONV_NAME(CL_PROFILING_INFO_NOT_AVAILABLE);
    QCONV_NAME(CL_BUILD_PROGRAM_FAILURE);
    QCONV_NAME(CL_MAP_FAILURE);
    QCONV_NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    QCONV_NAME(CL_INVALID_VALUE);
    QCONV_NAME(CL_INVALID_DEVICE_TYPE);
    QCONV_NAME(CL_INVALID_PLATFORM);
    QCONV_NAME(CL_INVALID_DEVICE);
    QCONV_NAME(CL_INVALID_CONTEXT);
    QCONV_NAME(CL_INVALID_QUEUE_PROPERTIES);
    QCONV_NAME(CL_INVALID_COMMAND_QUEUE);
    QCONV_NAME(CL_INVALID_HOST_PTR);
    QCONV_NAME(CL_INVALID_MEM_OBJECT);
    QCONV_NAME(CL_INVALID_BINARY);
    QCONV_NAME(CL_INVALID_BUILD_OPTIONS);
    QCONV_NAME(CL_INVALID_PROGRAM);
    QCONV_NAME(CL_INVALID_PROGRAM_EXECUTABLE);
    QCONV_NAME(CL_INVALID_KERNEL_NAME);
    QCONV_NAME(CL_INVALID_KERNEL_DEFINITION);
    QCONV_NAME(CL_INVALID_KERNEL);
    QCONV_NAME(CL_INVALID_ARG_INDEX);
    QCONV_NAME(CL_INVALID_ARG_VALUE);
    QCONV_NAME(CL_INVALID_ARG_SIZE);
    QCONV_NAME(CL_INVALID_KERNEL_ARGS);
    QCONV_NAME(CL_INVALID_WORK_DIMENSION);
    QCONV_NAME(CL_INVALID_WORK_GROUP_SIZE);
    QCONV_NAME(CL_INVALID_WORK_ITEM_SIZE);
    QCONV_NAME(CL_INVALID_EVENT_WAIT_LIST);
    QCONV_NAME(CL_INVALID_EVENT);
    QCONV_NAME(CL_INVALID_OPERATION);
    QCONV_NAME(CL_INVALID_BUFFER_SIZE);
    QCONV_NAME(CL_INVALID_GLOBAL_WORK_SIZE);
    QCONV_NAME(CL_INVALID_PROPERTY);
    QCONV_NAME(CL_PLATFORM_NOT_FOUND_KHR);
    default:
      return "the driver's own code";
  }
#undef QCONV_NAME
}

}  // namespace

absl::StatusOr<Api> Api::Load(const char* library) {
  void* const loader = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (loader == nullptr) {
    return absl::NotFoundError(
        absl::StrCat("cannot open the OpenCL loader: ", dlerror()));
  }
  Api api;
#define QCONV_FIND(function)                                                \
  api.function =                                                            \
      reinterpret_cast<decltype(api.function)>(dlsym(loader, #function));   \
  if (api.function == nullptr) {                                            \
    return absl::NotFoundError(absl::StrCat(library, " lacks " #function)); \
  }
  QCONV_OPENCL_FUNCTIONS(QCONV_FIND)
#undef QCONV_FIND
  return api;
}

absl::Status StatusOf(std::string_view function, cl_int code) {
  if (code == CL_SUCCESS) return absl::OkStatus();
  const bool lacks_memory =
      code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY;
  return {
      lacks_memory ? absl::StatusCode::kResourceExhausted
                   : absl::StatusCode::kInternal,
      absl::StrCat(function, " returned ", CodeName(code), " (", code, ")")};
}

void LogIfError(const absl::Status& status) {
  LOG_IF_EVERY_N_SEC(WARNING, !status.ok(), 10) << status.message();
}

void Releaser::operator()(cl_command_queue queue) const {
  LogIfError(QCONV_CL(*api, clReleaseCommandQueue, queue));
}
void Releaser::operator()(cl_context context) const {
  LogIfError(QCONV_CL(*api, clReleaseContext, context));
}
void Releaser::operator()(cl_event event) const {
  LogIfError(QCONV_CL(*api, clReleaseEvent, event));
}
void Releaser::operator()(cl_kernel kernel) const {
  LogIfError(QCONV_CL(*api, clReleaseKernel, kernel));
}
void Releaser::operator()(cl_mem memory) const {
  LogIfError(QCONV_CL(*api, clReleaseMemObject, memory));
}
void Releaser::operator()(cl_program program) const {
  LogIfError(QCONV_CL(*api, clReleaseProgram, program));
}

}  // namespace qconv::opencl
