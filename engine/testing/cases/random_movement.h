// Small, valid, random models of one node of movement.proto or an ArgMax, of
// every element type, rank and layout.

#ifndef QCONV_ENGINE_TESTING_CASES_RANDOM_MOVEMENT_H_
#define QCONV_ENGINE_TESTING_CASES_RANDOM_MOVEMENT_H_

#include <cstdint>
#include <optional>
#include <random>

#include "engine/testing/cases/random_layers.h"

namespace qconv::testing {

struct MovementDraw {
  // About the most elements in an image of an input.
  int64_t elements = 600;
  // Of a concatenation.
  std::optional<int> inputs = std::nullopt;
  bool requantizes = true;
};

RandomCase RandomConcatenate(std::mt19937& rng, const MovementDraw& draw);
RandomCase RandomPad(std::mt19937& rng, const MovementDraw& draw);
RandomCase RandomReshape(std::mt19937& rng, const MovementDraw& draw);
RandomCase RandomTranspose(std::mt19937& rng, const MovementDraw& draw);
RandomCase RandomSlice(std::mt19937& rng, const MovementDraw& draw);
RandomCase RandomResize(std::mt19937& rng, const MovementDraw& draw);
RandomCase RandomResizeBilinear(std::mt19937& rng, const MovementDraw& draw);
RandomCase RandomArgMax(std::mt19937& rng, const MovementDraw& draw);

inline constexpr decltype(&RandomPad) kMovementGenerators[] = {
    RandomConcatenate, RandomPad,    RandomReshape,        RandomTranspose,
    RandomSlice,       RandomResize, RandomResizeBilinear, RandomArgMax};

}  // namespace qconv::testing

#endif  // QCONV_ENGINE_TESTING_CASES_RANDOM_MOVEMENT_H_
