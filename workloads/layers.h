// The convolution shapes that the benchmarks and the demo run.

#ifndef QCONV_WORKLOADS_LAYERS_H_
#define QCONV_WORKLOADS_LAYERS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace qconv {

// One row of layers.csv. The stride, pad and dilation apply to both axes.
struct LayerShape {
  std::string network;
  int height = 0;
  int width = 0;
  int in_channels = 0;
  int out_channels = 0;
  int kernel_h = 0;
  int kernel_w = 0;
  int stride = 1;
  int pad = 0;
  int dilation = 1;
  int groups = 1;
  // How many layers of the network have this shape.
  int count = 1;

  int output_height() const;
  int output_width() const;
  // Twice the multiply-adds of one image.
  double operations() const;
  // Such as "56x56x128->128 3x3 s2", with "d6" for a dilation and "g32" for
  // groups.
  std::string Name() const;
  // Its values in the order of layers.csv, between tabs.
  std::string Line() const;
};

// Takes text with the columns of layers.csv, in any order and as a spreadsheet
// saves them. Errors name the line.
absl::StatusOr<std::vector<LayerShape>> ParseLayers(std::string_view csv);

absl::StatusOr<std::vector<LayerShape>> ReadLayers(const std::string& path);

// The rows of layers.csv.
std::vector<LayerShape> BuiltInLayers();

}  // namespace qconv

#endif  // QCONV_WORKLOADS_LAYERS_H_
