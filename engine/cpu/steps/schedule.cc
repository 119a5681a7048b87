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
  return schedule;
}

}  // namespace qconv::cpu
