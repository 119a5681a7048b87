// Which buffer of the device holds each of a model's tensors.

#ifndef QCONV_ENGINE_OPENCL_EXECUTION_BUFFER_ASSIGNMENT_H_
#define QCONV_ENGINE_OPENCL_EXECUTION_BUFFER_ASSIGNMENT_H_

#include <cstdint>
#include <span>
#include <vector>

#include "engine/model/model.h"
#include "engine/model/plan.h"

namespace qconv::opencl {

// Intermediate values share buffers by lifetime. Inputs and outputs have their
// own, and the last buffer holds the images' indices.
class BufferAssignment {
 public:
  // Each of `blocks` covers several steps, which may also run at once.
  BufferAssignment(const Model& model, std::span<const OperationRun> steps,
                   std::span<const OperationRun> blocks = {});

  // `value` is an index into Model::values that some step reads or writes.
  int of(int value) const { return buffers_[value]; }

  // Per buffer, the bytes of one image.
  std::vector<int64_t> ImageBytes(const Plan& plan) const;

 private:
  std::vector<int> buffers_;
  int count_ = 0;
};

}  // namespace qconv::opencl

#endif  // QCONV_ENGINE_OPENCL_EXECUTION_BUFFER_ASSIGNMENT_H_
