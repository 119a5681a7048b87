#include "engine/model/lifetimes.h"

#include <iterator>

namespace qconv {

View Resolve(const Views& views, int value) {
  View place = {.base = value};
  for (auto view = views.find(value); view != views.end();
       view = views.find(place.base)) {
    place = {view->second.base,
             place.first_channel + view->second.first_channel};
  }
  return place;
}

std::vector<Lifetime> FindLifetimes(const Model& model,
                                    std::span<const OperationRun> steps,
                                    const Views& views) {
  constexpr int kUnused = -1;
  std::vector<Lifetime> lifetimes;
  std::vector<int> index_of(model.values.size(), kUnused);
  for (int step = 0; step < std::ssize(steps); ++step) {
    const auto use = [&](int value) {
      const int base = Resolve(views, value).base;
      if (index_of[base] == kUnused) {
        index_of[base] = static_cast<int>(lifetimes.size());
        lifetimes.push_back({.value = base, .first = step});
      }
      lifetimes[index_of[base]].last = step;
    };
    for (int i = steps[step].first; i < steps[step].end(); ++i) {
      std::ranges::for_each(model.operations[i].inputs, use);
      use(model.operations[i].output);
    }
  }
  for (const std::vector<int>* values : {&model.inputs, &model.outputs}) {
    for (const int value : *values) index_of[value] = kUnused;
  }
  std::erase_if(lifetimes, [&](const Lifetime& lifetime) {
    return index_of[lifetime.value] == kUnused ||
           lifetime.first == lifetime.last;
  });
  return lifetimes;
}

std::vector<OperationRun> SeparateSteps(const Model& model) {
  std::vector<OperationRun> steps(model.operations.size());
  for (int i = 0; i < std::ssize(steps); ++i) steps[i].first = i;
  return steps;
}

}  // namespace qconv
