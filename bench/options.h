// The flags that every layer benchmark takes.

#ifndef QCONV_BENCH_OPTIONS_H_
#define QCONV_BENCH_OPTIONS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "bench/problem.h"
#include "workloads/layers.h"

namespace qconv::bench {

struct Options {
  std::vector<LayerShape> layers;
  ProblemOptions problem;
  // For each contender on each row.
  double seconds = 0;

  // The rows that are binary layers, or the others.
  std::vector<LayerShape> Layers(bool binary) const;
};

absl::StatusOr<Options> OptionsFromFlags();

}  // namespace qconv::bench

#endif  // QCONV_BENCH_OPTIONS_H_
