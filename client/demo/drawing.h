// The pictures that the demo makes itself.

#ifndef QCONV_CLIENT_DEMO_DRAWING_H_
#define QCONV_CLIENT_DEMO_DRAWING_H_

#include <cstdint>
#include <vector>

#include "client/pictures/picture.h"

namespace qconv::demo {

using pictures::Picture;

// Pictures of one size in a grid, row by row.
Picture Montage(const std::vector<Picture>& tiles, int64_t columns);

// A Julia set, which has both smooth shades and fine edges.
Picture DrawFractal();

}  // namespace qconv::demo

#endif  // QCONV_CLIENT_DEMO_DRAWING_H_
