#include "engine/opencl/programs/compiler.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status_macros.h"

namespace qconv::opencl {
namespace {

// Leaves room in gRPC's status trailer.
constexpr size_t kMaxLogBytes = 1000;

absl::StatusOr<std::string> BuildLog(const Context& context,
                                     cl_program program) {
  size_t size = 0;
  QCONV_RETURN_IF_ERROR(QCONV_CL(context.api, clGetProgramBuildInfo, program,
                                 context.device, CL_PROGRAM_BUILD_LOG, 0,
                                 nullptr, &size));
  std::string log(size, '\0');
  QCONV_RETURN_IF_ERROR(QCONV_CL(context.api, clGetProgramBuildInfo, program,
                                 context.device, CL_PROGRAM_BUILD_LOG, size,
                                 log.data(), nullptr));
  // It may reach a reply, whose text must be UTF-8.
  std::erase_if(log,
                [](char c) { return c != '\n' && !absl::ascii_isprint(c); });
  return std::string(absl::StripAsciiWhitespace(log).substr(0, kMaxLogBytes));
}

absl::StatusOr<Handle<cl_program>> Build(const Context& context,
                                         Handle<cl_program> program,
                                         const std::string& options) {
  const absl::Status built =
      QCONV_CL(context.api, clBuildProgram, program.get(), 1, &context.device,
               options.c_str(), nullptr, nullptr);
  if (built.ok()) return program;
  const std::string log = BuildLog(context, program.get()).value_or("");
  return absl::Status(built.code(), absl::StrCat(built.message(),
                                                 log.empty() ? "" : ": ", log));
}

}  // namespace

absl::StatusOr<Handle<cl_program>> BuildSource(const Context& context,
                                               const ProgramSource& source) {
  const char* text = source.text.c_str();
  QCONV_ASSIGN_OR_RETURN(
      Handle<cl_program> program,
      QCONV_CL_CREATE(context.api, clCreateProgramWithSource,
                      context.handle.get(), 1, &text, nullptr));
  std::string options = source.build_options;
  if (context.traits.divides_exactly)
    options += " -cl-fp32-correctly-rounded-divide-sqrt -DEXACT_DIVISION";
  QCONV_ASSIGN_OR_RETURN(program, Build(context, std::move(program), options));
  if (!source.needs_sm90a) return program;
  QCONV_ASSIGN_OR_RETURN(std::string ptx, BinaryOf(context, program.get()));
  QCONV_ASSIGN_OR_RETURN(ptx, RetargetToSm90a(ptx));
  return BuildBinary(context, ptx, source.build_options);
}

absl::StatusOr<Handle<cl_program>> BuildBinary(const Context& context,
                                               std::string_view binary,
                                               const std::string& options) {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  QCONV_ASSIGN_OR_RETURN(
      Handle<cl_program> program,
      QCONV_CL_CREATE(context.api, clCreateProgramWithBinary,
                      context.handle.get(), 1, &context.device, &size, &bytes,
                      nullptr));
  return Build(context, std::move(program), options);
}

absl::StatusOr<std::string> BinaryOf(const Context& context,
                                     cl_program program) {
  size_t size = 0;
  QCONV_RETURN_IF_ERROR(QCONV_CL(context.api, clGetProgramInfo, program,
                                 CL_PROGRAM_BINARY_SIZES, sizeof(size), &size,
                                 nullptr));
  std::string binary(size, '\0');
  char* bytes = binary.data();
  QCONV_RETURN_IF_ERROR(QCONV_CL(context.api, clGetProgramInfo, program,
                                 CL_PROGRAM_BINARIES, sizeof(bytes),
                                 static_cast<void*>(&bytes), nullptr));
  return binary;
}

absl::StatusOr<std::string> RetargetToSm90a(std::string_view ptx) {
  constexpr std::string_view kTarget = "\n.target sm_90";
  std::string result = absl::StrReplaceAll(ptx, {{kSm90aMark, ""}});
  const size_t target = result.find(kTarget);
  if (target == std::string::npos) {
    return absl::InternalError("the built program is not PTX for sm_90");
  }
  const size_t end = target + kTarget.size();
  if (result[end] != 'a') result.insert(end, "a");
  return result;
}

}  // namespace qconv::opencl
