// Random cases of the nodes that scale their sums by what they find at run
// time, or multiply two computed tensors, as in random_layers.h.

#ifndef QCONV_ENGINE_TESTING_CASES_RANDOM_PRODUCTS_H_
#define QCONV_ENGINE_TESTING_CASES_RANDOM_PRODUCTS_H_

#include <random>

#include "engine/testing/cases/random_layers.h"

namespace qconv::testing {

RandomCase RandomDynamicConv(std::mt19937& rng, const ConvDraw& draw);
// These three take only `height`, as their rows, and `group_inputs`, as the
// length of one.
RandomCase RandomDynamicFullyConnected(std::mt19937& rng, const ConvDraw& draw);
RandomCase RandomMatMul(std::mt19937& rng, const ConvDraw& draw);
RandomCase RandomLayerNorm(std::mt19937& rng, const ConvDraw& draw);

inline constexpr decltype(&RandomDynamicConv) kProductGenerators[] = {
    RandomDynamicConv, RandomDynamicFullyConnected, RandomMatMul,
    RandomLayerNorm};

}  // namespace qconv::testing

#endif  // QCONV_ENGINE_TESTING_CASES_RANDOM_PRODUCTS_H_
