// Which values need memory of their own, and for which of a device's steps.
// Every device lays out its memory from this one analysis.

#ifndef QCONV_ENGINE_MODEL_LIFETIMES_H_
#define QCONV_ENGINE_MODEL_LIFETIMES_H_

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "engine/model/model.h"

namespace qconv {

// A value that lies in some neighbouring channels of another. Its pixels are as
// far apart as those of `base`.
struct View {
  int base = 0;
  int64_t first_channel = 0;
};

// By value. A base may be a view itself.
using Views = std::map<int, View>;

// Where `value` lies in a value that is no view, which may be itself.
View Resolve(const Views& views, int value);

struct Lifetime {
  int value = 0;
  // The steps that first write and last use the value or a view of it.
  int first = 0;
  int last = 0;
};

// `steps` cover the model's operations in order. The result is in the order of
// `first`. It leaves out the model's inputs and outputs, the views, and the
// values that stay within one step, which are that step's own affair.
std::vector<Lifetime> FindLifetimes(const Model& model,
                                    std::span<const OperationRun> steps,
                                    const Views& views = {});

// A step for each operation.
std::vector<OperationRun> SeparateSteps(const Model& model);

}  // namespace qconv

#endif  // QCONV_ENGINE_MODEL_LIFETIMES_H_
