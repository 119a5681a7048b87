#include "engine/opencl/runtime/platform.h"

#include <CL/cl_ext.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"

namespace qconv::opencl {
namespace {

// `query` is clGetDeviceInfo or its like, less the arguments that select.
template <typename Query>
absl::StatusOr<std::string> ReadText(Query query) {
  size_t size = 0;
  QCONV_RETURN_IF_ERROR(query(0, nullptr, &size));
  std::string text(size, '\0');
  QCONV_RETURN_IF_ERROR(query(size, text.data(), nullptr));
  std::erase(text, '\0');
  absl::StripAsciiWhitespace(&text);
  return text;
}

absl::StatusOr<std::string> DeviceText(const Context& context,
                                       cl_device_info name) {
  return ReadText([&](size_t size, void* text, size_t* needed) {
    return QCONV_CL(context.api, clGetDeviceInfo, context.device, name, size,
                    text, needed);
  });
}

template <typename T>
absl::StatusOr<T> DeviceValue(const Context& context, cl_device_info name) {
  T value{};
  QCONV_RETURN_IF_ERROR(QCONV_CL(context.api, clGetDeviceInfo, context.device,
                                 name, sizeof(value), &value, nullptr));
  return value;
}

absl::StatusOr<DeviceTraits> ReadTraits(const Context& context) {
  DeviceTraits traits;
  QCONV_ASSIGN_OR_RETURN(const auto type,
                         DeviceValue<cl_device_type>(context, CL_DEVICE_TYPE));
  // Simulators claim every type at once.
  traits.is_gpu =
      (type & CL_DEVICE_TYPE_GPU) != 0 && (type & CL_DEVICE_TYPE_CPU) == 0;
  QCONV_ASSIGN_OR_RETURN(
      traits.compute_units,
      DeviceValue<cl_uint>(context, CL_DEVICE_MAX_COMPUTE_UNITS));
  QCONV_ASSIGN_OR_RETURN(
      traits.max_work_group_size,
      DeviceValue<size_t>(context, CL_DEVICE_MAX_WORK_GROUP_SIZE));
  QCONV_ASSIGN_OR_RETURN(
      const auto floats,
      DeviceValue<cl_device_fp_config>(context, CL_DEVICE_SINGLE_FP_CONFIG));
  traits.keeps_denormals = (floats & CL_FP_DENORM) != 0;
  traits.divides_exactly = traits.keeps_denormals &&
                           (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  QCONV_ASSIGN_OR_RETURN(const std::string extensions,
                         DeviceText(context, CL_DEVICE_EXTENSIONS));
  traits.extensions = absl::StrSplit(extensions, ' ', absl::SkipEmpty());
  if (std::ranges::count(traits.extensions, "cl_nv_device_attribute_query") >
      0) {
    QCONV_ASSIGN_OR_RETURN(
        const cl_uint major,
        DeviceValue<cl_uint>(context, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV));
    QCONV_ASSIGN_OR_RETURN(
        const cl_uint minor,
        DeviceValue<cl_uint>(context, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV));
    traits.nvidia_compute_capability = static_cast<int>(10 * major + minor);
  }
  return traits;
}

absl::StatusOr<std::unique_ptr<Context>> Open(const Api& api,
                                              cl_platform_id platform,
                                              cl_device_id device) {
  auto context = std::make_unique<Context>();
  context->api = api;
  context->device = device;
  QCONV_ASSIGN_OR_RETURN(context->name, DeviceText(*context, CL_DEVICE_NAME));
  QCONV_ASSIGN_OR_RETURN(context->version,
                         DeviceText(*context, CL_DEVICE_VERSION));
  QCONV_ASSIGN_OR_RETURN(const std::string driver,
                         DeviceText(*context, CL_DRIVER_VERSION));
  const auto platform_version = [&](size_t size, void* text, size_t* needed) {
    return QCONV_CL(api, clGetPlatformInfo, platform, CL_PLATFORM_VERSION, size,
                    text, needed);
  };
  QCONV_ASSIGN_OR_RETURN(context->identity, ReadText(platform_version));
  absl::StrAppend(&context->identity, "\n", context->name, "\n",
                  context->version, "\n", driver, "\n");
  QCONV_ASSIGN_OR_RETURN(context->traits, ReadTraits(*context));
  QCONV_ASSIGN_OR_RETURN(
      context->memory_bytes,
      DeviceValue<cl_ulong>(*context, CL_DEVICE_GLOBAL_MEM_SIZE));
  QCONV_ASSIGN_OR_RETURN(
      context->max_allocation_bytes,
      DeviceValue<cl_ulong>(*context, CL_DEVICE_MAX_MEM_ALLOC_SIZE));
  QCONV_ASSIGN_OR_RETURN(
      const cl_bool little_endian,
      DeviceValue<cl_bool>(*context, CL_DEVICE_ENDIAN_LITTLE));
  if (little_endian == CL_FALSE) {
    return absl::UnimplementedError(
        absl::StrCat(context->name, " is big-endian"));
  }
  const std::array<cl_context_properties, 3> properties = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform),
      0};
  QCONV_ASSIGN_OR_RETURN(
      context->handle,
      QCONV_CL_CREATE(context->api, clCreateContext, properties.data(), 1,
                      &device, nullptr, nullptr));
  return context;
}

absl::StatusOr<std::vector<cl_platform_id>> ListPlatforms(const Api& api) {
  cl_uint count = 0;
  const cl_int code = api.clGetPlatformIDs(0, nullptr, &count);
  if (code == CL_PLATFORM_NOT_FOUND_KHR || (code == CL_SUCCESS && count == 0)) {
    return absl::NotFoundError("the OpenCL loader finds no platform");
  }
  QCONV_RETURN_IF_ERROR(StatusOf("clGetPlatformIDs", code));
  std::vector<cl_platform_id> platforms(count);
  QCONV_RETURN_IF_ERROR(
      QCONV_CL(api, clGetPlatformIDs, count, platforms.data(), nullptr));
  return platforms;
}

absl::StatusOr<std::vector<cl_device_id>> ListDevices(const Api& api,
                                                      cl_platform_id platform) {
  cl_uint count = 0;
  QCONV_RETURN_IF_ERROR(QCONV_CL(api, clGetDeviceIDs, platform,
                                 CL_DEVICE_TYPE_ALL, 0, nullptr, &count));
  std::vector<cl_device_id> devices(count);
  QCONV_RETURN_IF_ERROR(QCONV_CL(api, clGetDeviceIDs, platform,
                                 CL_DEVICE_TYPE_ALL, count, devices.data(),
                                 nullptr));
  return devices;
}

}  // namespace

absl::StatusOr<std::vector<std::unique_ptr<Context>>> OpenContexts(
    const Api& api) {
  QCONV_ASSIGN_OR_RETURN(const auto platforms, ListPlatforms(api));
  std::vector<std::unique_ptr<Context>> contexts;
  std::string causes;
  for (cl_platform_id platform : platforms) {
    const auto devices = ListDevices(api, platform);
    if (!devices.ok()) {
      absl::StrAppend(&causes, ": ", devices.status().message());
      continue;
    }
    for (cl_device_id device : *devices) {
      auto context = Open(api, platform, device);
      if (context.ok()) {
        contexts.push_back(*std::move(context));
      } else {
        absl::StrAppend(&causes, ": ", context.status().message());
      }
    }
  }
  if (contexts.empty()) {
    return absl::NotFoundError(absl::StrCat("no OpenCL device opens", causes));
  }
  LOG_IF(WARNING, !causes.empty()) << "not every OpenCL device opens" << causes;
  std::ranges::stable_partition(
      contexts, [](const auto& context) { return context->traits.is_gpu; });
  return contexts;
}

}  // namespace qconv::opencl
