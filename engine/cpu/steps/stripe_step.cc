#include "engine/cpu/steps/stripe_step.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/cpu/drivers/convolution.h"
#include "engine/cpu/drivers/driver.h"
#include "engine/cpu/steps/frame.h"
#include "engine/cpu/threads/workers.h"
#include "engine/ops/operators.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {
namespace {

// Less is over before other threads could start on it.
constexpr double kLeastNanoseconds = 2000;
// For each thread. No other can take over part of a stripe, so past this a slow
// one costs more than stripes save.
constexpr double kMostNanoseconds = 250'000;

class StripeStep : public Step {
 public:
  StripeStep(OperationRun run, std::vector<std::unique_ptr<Step>> steps,
             int stripes)
      : Step(run), steps_(std::move(steps)), stripes_(stripes) {}

  // The views are found before the steps are joined.
  ViewSupport view_support() const override { return {}; }

  void Run(const Frame& frame, Team team) const override {
    team.Run(stripes_, [this, &frame](int64_t index, Scratch& scratch) {
      const Team own(scratch, {static_cast<int>(index), stripes_});
      for (const std::unique_ptr<Step>& step : steps_) {
        step->Run(frame, own);
        // The last step's time includes the wait for the other stripes.
        if (index == 0 && frame.take_time && step != steps_.back())
          frame.take_time(step->run().end());
      }
    });
  }

 private:
  const std::vector<std::unique_ptr<Step>> steps_;
  const int stripes_;
};

// Roughly what one thread takes for the operations of `run`.
double NanosecondsOf(const Offer& offer, const Views& views, OperationRun run) {
  // Of other layers than convolutions, as MultiplyAdds counts it.
  constexpr double kWorkPerNanosecond = 16;
  double nanoseconds = 0;
  for (int i = run.first; i < run.end(); ++i) {
    const Operation& operation = offer.model.operations[i];
    const Geometry& geometry = offer.plan.geometries[i];
    const auto is_in_place = [&](int input) {
      return Resolve(views, input).base ==
             Resolve(views, operation.output).base;
    };
    if (const auto* conv =
            dynamic_cast<const ConvDriver*>(offer.drivers[i].get())) {
      nanoseconds += conv->Nanoseconds(geometry, /*threads=*/1);
    } else if (!std::ranges::all_of(operation.inputs, is_in_place)) {
      nanoseconds +=
          static_cast<double>(MultiplyAdds(operation.layer, geometry)) /
          kWorkPerNanosecond;
    }
  }
  return nanoseconds;
}

// Whether `step` reads the output of an operation of `run`.
bool ReadsFrom(const Offer& offer, OperationRun step, OperationRun run) {
  for (int i = step.first; i < step.end(); ++i) {
    for (const int input : offer.model.operations[i].inputs) {
      const int producer = offer.flow.producer(input);
      if (producer >= run.first && producer < run.end()) return true;
    }
  }
  return false;
}

}  // namespace

std::vector<OperationRun> FindStriped(
    const Offer& offer, std::span<const std::unique_ptr<Step>> steps,
    const Views& views) {
  // A single step passes no tensor on, and so gains nothing.
  if (steps.size() == 1) return {};
  const double most = kMostNanoseconds * offer.threads;
  std::vector<OperationRun> striped;
  double total = 0;
  for (const std::unique_ptr<Step>& step : steps) {
    const OperationRun run = step->run();
    if (!offer.HasStripes(offer.plan.geometries[run.last()].output.height))
      continue;
    const Striping striping = step->StripingFor(offer.plan, offer.threads);
    const double nanoseconds = NanosecondsOf(offer, views, run);
    if (striping == Striping::kNone || nanoseconds > most) continue;
    if (!striped.empty() && striped.back().end() == run.first &&
        total + nanoseconds <= most &&
        (striping == Striping::kReadsOwnRows ||
         !ReadsFrom(offer, run, striped.back()))) {
      striped.back().count += run.count;
      total += nanoseconds;
    } else {
      striped.push_back(run);
      total = nanoseconds;
    }
  }
  std::erase_if(striped, [&](OperationRun run) {
    return NanosecondsOf(offer, views, run) < kLeastNanoseconds;
  });
  return striped;
}

std::vector<std::unique_ptr<Step>> JoinStriped(
    std::vector<std::unique_ptr<Step>> steps,
    std::span<const OperationRun> striped, int stripes) {
  std::vector<std::unique_ptr<Step>> joined;
  auto next = steps.begin();
  const auto take_until = [&](int end, std::vector<std::unique_ptr<Step>>& to) {
    for (; next != steps.end() && (*next)->run().first < end; ++next)
      to.push_back(std::move(*next));
  };
  for (const OperationRun& run : striped) {
    take_until(run.first, joined);
    std::vector<std::unique_ptr<Step>> members;
    take_until(run.end(), members);
    joined.push_back(
        std::make_unique<StripeStep>(run, std::move(members), stripes));
  }
  std::move(next, steps.end(), std::back_inserter(joined));
  return joined;
}

}  // namespace qconv::cpu
