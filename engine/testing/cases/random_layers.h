// Small, valid, random layers for comparing a device with the reference.

#ifndef QCONV_ENGINE_TESTING_CASES_RANDOM_LAYERS_H_
#define QCONV_ENGINE_TESTING_CASES_RANDOM_LAYERS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "engine/graph/spec.h"
#include "engine/model/reference_run.h"
#include "engine/tensor/tensor.h"
#include "kernels/layers/types.h"

namespace qconv::testing {

// Move-only.
struct RandomCase {
  ModelSpec spec;
  std::vector<TensorView> inputs;
  // What was drawn, for a failure message.
  std::string description;
  // For CompareElements.
  double tolerance = 0;
  // The bytes that `spec` and `inputs` borrow.
  std::vector<std::unique_ptr<std::vector<uint8_t>>> storage;
};

// Fields that are set are fixed. The others, and every option not listed, are
// drawn. Set fields must leave room for the kernel in the padded input.
struct ConvDraw {
  std::optional<int> batch = std::nullopt;
  std::optional<int> height = std::nullopt;
  std::optional<int> width = std::nullopt;
  std::optional<int> groups = std::nullopt;
  std::optional<int> group_inputs = std::nullopt;
  std::optional<int> group_outputs = std::nullopt;
  std::optional<int> kernel_height = std::nullopt;
  std::optional<int> kernel_width = std::nullopt;
  // Along both axes.
  std::optional<int> stride = std::nullopt;
  std::optional<int> dilation = std::nullopt;
  // On all four sides.
  std::optional<int> pad = std::nullopt;
  // Setting it makes the output 8-bit, unless `output_type` says otherwise.
  std::optional<Rounding> rounding = std::nullopt;
  std::optional<DataType> input_type = std::nullopt;
  std::optional<DataType> output_type = std::nullopt;
  std::optional<Layout> layout = std::nullopt;
  // Whether Int8Conv::weight_zero_points has a value other than 0.
  std::optional<bool> weight_zero_points = std::nullopt;
  // Whether an integer layer's float output may have SIGMOID, which is exact
  // only to 1e-6.
  bool sigmoid = false;
  // Whether an integer layer has a huge bias, and sums that must not wrap. If
  // not, a layer with a huge bias asks for wrapping, and so is one kernel.
  bool wide_sums = false;
};

// A model of one integer convolution, with an input for it.
RandomCase RandomInt8Conv(std::mt19937& rng, const ConvDraw& draw);

// The same for the other layers. Fields that a layer lacks have no effect.
RandomCase RandomFloatConv(std::mt19937& rng, const ConvDraw& draw);
RandomCase RandomBinaryConv(std::mt19937& rng, const ConvDraw& draw);

// `group_inputs` is the channel count. The tensor is of any rank, unless
// `layout`, `height` or `width` is set.
RandomCase RandomQuantize(std::mt19937& rng, const ConvDraw& draw);
RandomCase RandomDequantize(std::mt19937& rng, const ConvDraw& draw);

// A model of several nodes, with branches and several outputs, all exact.
RandomCase RandomChain(std::mt19937& rng);

// A network of 8-bit and binary convolutions, with the pads, pools, tables,
// float functions, sums, slices and concatenations that passes rewrite and that
// devices fuse. Its input has up to `side` rows and columns.
RandomCase RandomNetwork(std::mt19937& rng, int side = 7);

}  // namespace qconv::testing

#endif  // QCONV_ENGINE_TESTING_CASES_RANDOM_LAYERS_H_
