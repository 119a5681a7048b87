// Turns source or a binary into a built program.

#ifndef QCONV_ENGINE_OPENCL_PROGRAMS_COMPILER_H_
#define QCONV_ENGINE_OPENCL_PROGRAMS_COMPILER_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "engine/opencl/runtime/platform.h"

namespace qconv::opencl {

// An error has the start of the compiler's log.
absl::StatusOr<Handle<cl_program>> BuildSource(const Context& context,
                                               const ProgramSource& source);
absl::StatusOr<Handle<cl_program>> BuildBinary(const Context& context,
                                               std::string_view binary,
                                               const std::string& options);

// What BuildBinary takes. On NVIDIA it is PTX.
absl::StatusOr<std::string> BinaryOf(const Context& context,
                                     cl_program program);

// The rewrite that ProgramSource::needs_sm90a asks for.
absl::StatusOr<std::string> RetargetToSm90a(std::string_view ptx);

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_PROGRAMS_COMPILER_H_
