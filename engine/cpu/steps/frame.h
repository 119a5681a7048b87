// The tensors of the images that go through a model together.

#ifndef QCONV_ENGINE_CPU_STEPS_FRAME_H_
#define QCONV_ENGINE_CPU_STEPS_FRAME_H_

#include <cstdint>
#include <functional>
#include <span>

#include "engine/cpu/image_buffers.h"
#include "engine/model/arena.h"
#include "engine/model/images.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"

namespace qconv::cpu {

struct Frame {
  InputPixels Source(int value, const Image& image) const;
  OutputPixels Destination(int value, const Image& image) const;

  // The tensors of `operation` for one of `images`, from row `first_row` of its
  // output on. Only an operation that keeps its input's size may skip rows. A
  // value that stays within a step is null.
  ImageBuffers BuffersOf(int operation, const Image& image,
                         int64_t first_row = 0) const;

  const Model& model;
  const Plan& plan;
  const ArenaLayout& layout;
  std::span<const Image> images;
  // An arena for each image, one after another.
  uint8_t* arenas = nullptr;
  // If set, it takes the time of the operations before `end` that it has not
  // yet. A step of several kernels may call it between them.
  std::function<void(int end)> take_time = nullptr;
};

}  // namespace qconv::cpu

#endif  // QCONV_ENGINE_CPU_STEPS_FRAME_H_
