// Random cases of the nodes that find their elements' places at run time, as in
// random_layers.h. Only the last takes a field: `width`, as its anchors.

#ifndef QCONV_ENGINE_TESTING_CASES_RANDOM_INDEXING_H_
#define QCONV_ENGINE_TESTING_CASES_RANDOM_INDEXING_H_

#include <random>

#include "engine/testing/cases/random_layers.h"

namespace qconv::testing {

RandomCase RandomGather(std::mt19937& rng, const ConvDraw& draw);
RandomCase RandomRearrange(std::mt19937& rng, const ConvDraw& draw);
RandomCase RandomOpenSlice(std::mt19937& rng, const ConvDraw& draw);
RandomCase RandomDetectBoxes(std::mt19937& rng, const ConvDraw& draw);

inline constexpr decltype(&RandomGather) kIndexingGenerators[] = {
    RandomGather, RandomRearrange, RandomOpenSlice, RandomDetectBoxes};

}  // namespace qconv::testing

#endif  // QCONV_ENGINE_TESTING_CASES_RANDOM_INDEXING_H_
