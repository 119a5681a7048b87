// Checks a layers file and prints it in one form, so that the benchmarks in
// Python need no reader of their own: a layer a line, with the columns of
// layers.csv between tabs.

#include <cstdio>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "workloads/layers.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    absl::FPrintF(stderr, "usage: print_layers FILE\n");
    return 2;
  }
  const absl::StatusOr<std::vector<qconv::LayerShape>> layers =
      qconv::ReadLayers(argv[1]);
  if (!layers.ok()) {
    absl::FPrintF(stderr, "%s\n", layers.status().message());
    return 1;
  }
  for (const qconv::LayerShape& layer : *layers) {
    absl::PrintF("%s\n", layer.Line());
  }
  return 0;
}
