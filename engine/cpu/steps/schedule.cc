#include "engine/cpu/steps/schedule.h"

#include <utility>

#include "engine/cpu/steps/stripe_step.h"
#include "engine/model/lifetimes.h"
#include "engine/model/model.h"
#include "engine/model/views.h"

namespace qconv::cpu {

Schedule Schedule::Create(const Offer& offer) {
  std::vector<std::unique_ptr<Step>> steps = ClaimSteps(offer);
  std::vector<OperationRun> runs;
  std::vector<ViewSupport> support;
  for (const std::unique_ptr<Step>& step : steps) {
    runs.push_back(step->run());
    support.insert(support.end(), step->run().count, step->view_support());
  }
  const Views views = FindViews(offer.model, support);
  const std::vector<OperationRun> striped = FindStriped(offer, steps, views);
  const auto& bytes = offer.plan.image_bytes;
  ArenaLayout layout =
      ArenaLayout::Create(offer.model, bytes, runs, views, striped);
  // Stripes need a larger arena than the one that a request is charged for.
  if (!striped.empty() && layout.size_bytes > kUncountedArenaBytes) {
    return {std::move(steps),
            ArenaLayout::Create(offer.model, bytes, runs, views)};
  }
  return {JoinStriped(std::move(steps), striped, offer.threads),
          std::move(layout)};
}

}  // namespace qconv::cpu
