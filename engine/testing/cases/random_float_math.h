// Random cases of the elementwise nodes that only floats and indices have. They
// take no field of `draw`.

#ifndef QCONV_ENGINE_TESTING_CASES_RANDOM_FLOAT_MATH_H_
#define QCONV_ENGINE_TESTING_CASES_RANDOM_FLOAT_MATH_H_

#include <random>

#include "engine/testing/cases/random_layers.h"

namespace qconv::testing {

// DIVIDE, MINIMUM or MAXIMUM.
RandomCase RandomFloatPair(std::mt19937& rng, const ConvDraw& draw);
RandomCase RandomFloatFunction(std::mt19937& rng, const ConvDraw& draw);
RandomCase RandomCast(std::mt19937& rng, const ConvDraw& draw);

inline constexpr decltype(&RandomFloatPair) kFloatMathGenerators[] = {
    RandomFloatPair, RandomFloatFunction, RandomCast};

}  // namespace qconv::testing

#endif  // QCONV_ENGINE_TESTING_CASES_RANDOM_FLOAT_MATH_H_
