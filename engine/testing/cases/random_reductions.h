// Random cases of the nodes of reductions.proto, as in random_layers.h.

#ifndef QCONV_ENGINE_TESTING_CASES_RANDOM_REDUCTIONS_H_
#define QCONV_ENGINE_TESTING_CASES_RANDOM_REDUCTIONS_H_

#include <random>

#include "engine/testing/cases/random_layers.h"

namespace qconv::testing {

// `group_inputs` is the channel count. A Mean or a Softmax has an input of any
// rank, unless `layout` is set.
RandomCase RandomMaxPool(std::mt19937& rng, const ConvDraw& draw);
RandomCase RandomAveragePool(std::mt19937& rng, const ConvDraw& draw);
RandomCase RandomMean(std::mt19937& rng, const ConvDraw& draw);
RandomCase RandomSoftmax(std::mt19937& rng, const ConvDraw& draw);

}  // namespace qconv::testing

#endif  // QCONV_ENGINE_TESTING_CASES_RANDOM_REDUCTIONS_H_
