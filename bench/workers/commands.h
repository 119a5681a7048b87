// The C++ end of bench/child_process.py. A program answers each line of its
// input with one of tab-separated fields: "ok" and the results, or "error" and
// the cause.

#ifndef QCONV_BENCH_WORKERS_COMMANDS_H_
#define QCONV_BENCH_WORKERS_COMMANDS_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace qconv::bench {

// The message of `status`, as one field.
std::string AsField(const absl::Status& status);

// Sends `greeting` unasked and, unless that is an error, answers until the
// input ends. Returns the program's exit status.
int AnswerCommands(
    const absl::StatusOr<std::string>& greeting,
    absl::FunctionRef<absl::StatusOr<std::string>(const std::string&)> answer);

}  // namespace qconv::bench

#endif  // QCONV_BENCH_WORKERS_COMMANDS_H_
