// Where a network's time goes.

#ifndef QCONV_BENCH_NETWORKS_PROFILE_H_
#define QCONV_BENCH_NETWORKS_PROFILE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "bench/engine_run.h"
#include "bench/networks/network_floor.h"
#include "engine/model/model.h"

namespace qconv::bench {

// The lines of a Markdown table: each step's median time and its floor, then
// the totals by kernel. It runs for about `seconds`.
absl::StatusOr<std::vector<std::string>> Profile(const Model& model,
                                                 ModelRun& run,
                                                 NetworkFloor& floor,
                                                 double seconds);

}  // namespace qconv::bench

#endif  // QCONV_BENCH_NETWORKS_PROFILE_H_
