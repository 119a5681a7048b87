#include "bench/workers/commands.h"

#include <iostream>
#include <string>

#include "absl/strings/str_replace.h"

namespace qconv::bench {
namespace {

void Reply(const absl::StatusOr<std::string>& fields) {
  std::cout << (fields.ok() ? "ok\t" + *fields
                            : "error\t" + AsField(fields.status()))
            << '\n'
            << std::flush;
}

}  // namespace

std::string AsField(const absl::Status& status) {
  return absl::StrReplaceAll(status.message(), {{"\t", " "}, {"\n", " "}});
}

int AnswerCommands(
    const absl::StatusOr<std::string>& greeting,
    absl::FunctionRef<absl::StatusOr<std::string>(const std::string&)> answer) {
  Reply(greeting);
  if (!greeting.ok()) return 1;
  for (std::string line; std::getline(std::cin, line);) Reply(answer(line));
  return 0;
}

}  // namespace qconv::bench
