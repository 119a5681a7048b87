// Random runs of layers that the NVIDIA kernels compute as one block.

#ifndef QCONV_ENGINE_TESTING_OPENCL_BLOCK_CASES_H_
#define QCONV_ENGINE_TESTING_OPENCL_BLOCK_CASES_H_

#include <random>
#include <vector>

#include "engine/testing/cases/random_layers.h"

namespace qconv::opencl {

inline int Draw(std::mt19937& rng, int low, int high) {
  return std::uniform_int_distribution(low, high)(rng);
}

inline int Pick(std::mt19937& rng, const std::vector<int>& values) {
  return values[Draw(rng, 0, static_cast<int>(values.size()) - 1)];
}

// Gives the model's output to a table of either type, whose own output takes
// that name.
testing::RandomCase WithTable(std::mt19937& rng, testing::RandomCase test);

// A grouped convolution of one slice or several, with every alignment.
testing::RandomCase GroupedCase(std::mt19937& rng);

// The first two layers of an inverted residual block.
testing::RandomCase ExpansionCase(std::mt19937& rng);

// A 1x1 convolution, often a sum that is an output, and often another
// convolution.
testing::RandomCase BottleneckCase(std::mt19937& rng);

// A picture in NCHW, or one that is pooled after its convolution.
testing::RandomCase StemCase(std::mt19937& rng);

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_TESTING_OPENCL_BLOCK_CASES_H_
