// Finds the slices and concatenations of channels that need no copy, because
// one side can be a view into the other.

#ifndef QCONV_ENGINE_MODEL_VIEWS_H_
#define QCONV_ENGINE_MODEL_VIEWS_H_

#include <span>

#include "engine/model/lifetimes.h"
#include "engine/model/model.h"
#include "kernels/layers/movement.h"
#include "kernels/layers/types.h"

namespace qconv {

// What a device's kernel for one operation can do with pixels that are not
// adjacent.
struct ViewSupport {
  bool reads = false;
  bool writes = false;
};

// Whether `copy` takes neighbouring channels of every pixel.
bool SlicesChannels(const StridedCopy& copy, const ImageShape& input,
                    const ImageShape& output);

// `support` is per operation. A device skips the copy of whatever it then finds
// in place.
Views FindViews(const Model& model, std::span<const ViewSupport> support);

}  // namespace qconv

#endif  // QCONV_ENGINE_MODEL_VIEWS_H_
