// One turn of the C++ client: repeats a serialized RunRequest, prints each
// call's milliseconds, and saves the last reply.

#include <chrono>
#include <iostream>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/status/status.h"
#include "absl/strings/str_join.h"
#include "base/read_file.h"
#include "base/status_macros.h"
#include "client/cli/files.h"
#include "qconv/client.h"

ABSL_FLAG(std::string, target, "", "The server.");
ABSL_FLAG(std::string, request, "", "The file to send.");
ABSL_FLAG(std::string, reply, "", "The file to write.");
ABSL_FLAG(int, warm_up_runs, 0, "Untimed calls, which come first.");
ABSL_FLAG(double, seconds, 0, "How long to go on after those.");

namespace qconv::bench {
namespace {

absl::Status TakeTurn() {
  QCONV_ASSIGN_OR_RETURN(const std::string bytes,
                         ReadFile(absl::GetFlag(FLAGS_request)));
  v1::RunRequest request;
  if (!request.ParseFromString(bytes)) {
    return absl::InvalidArgumentError("request: expected a RunRequest");
  }
  const Client client(absl::GetFlag(FLAGS_target));
  for (int i = 0; i < absl::GetFlag(FLAGS_warm_up_runs); ++i) {
    QCONV_RETURN_IF_ERROR(client.Run(request).status());
  }
  v1::RunResponse reply;
  std::vector<double> times;
  for (double left = 1e3 * absl::GetFlag(FLAGS_seconds); left > 0;) {
    const auto start = std::chrono::steady_clock::now();
    QCONV_ASSIGN_OR_RETURN(reply, client.Run(request));
    const std::chrono::duration<double, std::milli> took =
        std::chrono::steady_clock::now() - start;
    left -= times.emplace_back(took.count());
  }
  std::cout << absl::StrJoin(times, " ") << '\n';
  return cli::WriteFile(absl::GetFlag(FLAGS_reply),
                        {reply.SerializeAsString()});
}

}  // namespace
}  // namespace qconv::bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = qconv::bench::TakeTurn();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
