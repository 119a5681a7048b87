// Random cases for the nodes of elementwise.proto.

#ifndef QCONV_ENGINE_TESTING_CASES_RANDOM_ELEMENTWISE_H_
#define QCONV_ENGINE_TESTING_CASES_RANDOM_ELEMENTWISE_H_

#include <random>

#include "engine/testing/cases/random_layers.h"
#include "kernels/layers/types.h"

namespace qconv::testing {

// Of `draw` these take the batch, height, width, layout and input type, and
// `group_inputs` as the channel count.

// Two inputs or a constant, broadcast in any way.
RandomCase RandomElementwise(std::mt19937& rng, const ConvDraw& draw);
// A Requantize or a Table.
RandomCase RandomLookup(std::mt19937& rng, const ConvDraw& draw);
// An Activate or a Sign.
RandomCase RandomUnary(std::mt19937& rng, const ConvDraw& draw);

// A Dequantize, a product and a sum by channel, perhaps a clamp, and a
// Quantize. Most are a BatchNorm, and the others just miss being one.
RandomCase RandomBatchNorm(std::mt19937& rng, const ConvDraw& draw);

// All 65,536 pairs of bytes, with random quantization.
RandomCase RandomEveryPair(std::mt19937& rng, Arithmetic arithmetic,
                           Operator op);

// Appends to a model of one convolution, whose output is 8-bit or float, a node
// that can join it.
RandomCase WithRandomFollower(std::mt19937& rng, RandomCase conv);

}  // namespace qconv::testing

#endif  // QCONV_ENGINE_TESTING_CASES_RANDOM_ELEMENTWISE_H_
