// Cuts a convolution over a batch into tasks.

#ifndef QCONV_ENGINE_CPU_CONV_CONV_TILING_H_
#define QCONV_ENGINE_CPU_CONV_CONV_TILING_H_

#include <cstdint>

#include "base/integers.h"
#include "engine/cpu/conv/axis.h"
#include "kernels/cpu/conv/packed_conv.h"
#include "kernels/layers/types.h"

namespace qconv::cpu {

// A rectangle of one image's output, for some channel blocks.
struct ConvTask {
  int64_t image = 0;
  Interval rows;
  Interval columns;
  Interval blocks;
};

class ConvTiling {
 public:
  ConvTiling(const PackedConv& conv, const Geometry& geometry, int64_t images,
             int threads);

  int64_t task_count() const {
    return block_parts_ * images_ * row_parts_ * column_parts_;
  }
  // Neighbouring tasks share their weights.
  ConvTask Task(int64_t index) const;
  // Whether output i of the only row reads just input i.
  bool is_flat() const { return is_flat_; }
  // Whether every task goes to Microkernel::stream.
  bool streams() const { return streams_; }
  // No task has more.
  int64_t max_rows() const { return CeilDiv(y.outputs, row_parts_); }
  int64_t max_columns() const {
    return CeilDiv(x.outputs / column_unit_, column_parts_) * column_unit_ +
           x.outputs % column_unit_;
  }

  // A 1x1 layer that visits every pixel is seen as a single row.
  Axis y;
  Axis x;
  // How many rows of a depthwise task are staged at once. Times the task's
  // columns, it is at most kMaxListedPixels, as is the whole of a dense task.
  int64_t band_rows = 1;

 private:
  void FitDenseToCaches(const PackedConv& conv);
  void FitDepthwiseToCaches(const PackedConv& conv);
  void FitWinograd(const PackedConv& conv, int threads);
  void FitMatrices(const PackedConv& conv, int threads);
  void SplitForThreads(const PackedConv& conv, int threads);

  bool is_flat_ = false;
  bool streams_ = false;
  bool in_squares_ = false;
  int64_t images_;
  int64_t blocks_;
  int64_t block_parts_ = 1;
  int64_t row_parts_ = 1;
  int64_t column_parts_ = 1;
  // Each part but the last has a multiple of this many rows, and so on.
  int64_t row_unit_ = 1;
  int64_t column_unit_ = 1;
  int64_t block_unit_ = 1;
};

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_CONV_CONV_TILING_H_
