#include "engine/cpu/steps/schedule.h"

#include <cstdint>
#include <span>
#include <utility>

#include "engine/cpu/steps/stripe_step.h"
#include "engine/cpu/threads/processor.h"
#include "engine/model/lifetimes.h"
#include "engine/model/model.h"
#include "engine/model/views.h"

namespace qconv::cpu {
namespace {

// Images that go together fetch the weights once, but push each other's tensors
// out of the cache.
size_t FirstDeepStep(const Offer& offer,
                     std::span<const std::unique_ptr<Step>> steps) {
  size_t best = steps.size();
  // Fewer weights stay in the cache from image to image.
  int64_t most_saved = Level2CacheBytes();
  int64_t saved = 0;
  for (size_t step = steps.size(); step-- > 0;) {
    const OperationRun run = steps[step]->run();
    for (int i = run.first; i < run.end(); ++i)
      saved += offer.drivers[i]->size_bytes();
    const int output = offer.model.operations[run.last()].output;
    saved -= 4 * offer.plan.image_bytes[output];
    if (saved > most_saved) {
      most_saved = saved;
      best = step;
    }
  }
  return best;
}

}  // namespace

Schedule Schedule::Create(const Offer& offer) {
  std::vector<std::unique_ptr<Step>> steps = ClaimSteps(offer);
  std::vector<OperationRun> runs;
  std::vector<ViewSupport> support;
  for (const std::unique_ptr<Step>& step : steps) {
    runs.push_back(step->run());
    support.insert(support.end(), step->run().count, step->view_support());
  }
  const Views views = FindViews(offer.model, support);
  Schedule schedule;
  schedule.striped = FindStriped(offer, steps, views);
  const auto lay_out = [&] {
    return ArenaLayout::Create(offer.model, offer.plan.image_bytes, runs, views,
                               schedule.striped);
  };
  schedule.layout = lay_out();
  // A request is charged for an arena without stripes, which is smaller. So
  // they are given up where theirs passes the size that needs no charge.
  if (!schedule.striped.empty() &&
      schedule.layout.size_bytes > kUncountedArenaBytes) {
    schedule.striped.clear();
    schedule.layout = lay_out();
  }
  for (const std::unique_ptr<Step>& step : steps)
    step->PlanPrefetches(offer, schedule.striped);
  schedule.steps =
      JoinStriped(std::move(steps), schedule.striped, offer.threads);
  schedule.first_deep_step = FirstDeepStep(offer, schedule.steps);
  return schedule;
}

}  // namespace qconv::cpu
