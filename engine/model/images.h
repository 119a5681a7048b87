// A request's tensors as a list of images, the unit that devices work on.

#ifndef QCONV_ENGINE_MODEL_IMAGES_H_
#define QCONV_ENGINE_MODEL_IMAGES_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/model/arena.h"
#include "engine/model/model.h"
#include "engine/model/plan.h"
#include "engine/support/priority.h"
#include "engine/tensor/tensor.h"

namespace qconv {

struct KernelTime {
  OperationRun operations;
  std::string kernel;
  std::chrono::nanoseconds time{0};
};

struct Image {
  bool IsCancelled() const { return cancelled != nullptr && cancelled->load(); }

  // Per input and output of the model.
  const uint8_t* const* inputs = nullptr;
  uint8_t* const* outputs = nullptr;
  // Its place in its request, which selects a full bias.
  int64_t index = 0;
  // Once this is true, a device may leave the outputs unfinished. May be null.
  const std::atomic<bool>* cancelled = nullptr;

  // If set, a device adds to it how long each kernel takes over the images that
  // run with this one.
  std::vector<KernelTime>* times = nullptr;
  // The same throughout a batch.
  Priority priority = Priority::kNormal;

  // Where `placement` is for this image, given the image's own arena. The
  // result is null for a value without storage, and for an input as a
  // destination.
  const uint8_t* Source(const Placement& placement, uint8_t* arena) const;
  uint8_t* Destination(const Placement& placement, uint8_t* arena) const;
};

// Whether any of `images` asks for times.
bool WantsTimes(std::span<const Image> images);

// Adds `time` to those of each request among `images` that asks for them.
void RecordTime(std::span<const Image> images, const KernelTime& time);

// Points into the request's tensors, which must outlive it. Every image starts
// on a byte: a BIT tensor whose images do not is copied.
class RequestImages {
 public:
  // `inputs` come from BindInputs. `outputs` have the sizes that Plan::Outputs
  // describes and need no initialization.
  RequestImages(const Model& model, const Plan& plan,
                std::span<const TensorView> inputs,
                std::span<const std::span<uint8_t>> outputs,
                const std::atomic<bool>* cancelled,
                std::vector<KernelTime>* times = nullptr);
  RequestImages(const RequestImages&) = delete;
  RequestImages& operator=(const RequestImages&) = delete;

  // The memory that one would take, beside the tensors that it points into.
  static int64_t SizeBytes(const Model& model, const Plan& plan, int64_t batch);

  std::span<const Image> images() const { return images_; }

  // Completes the outputs. Call it once a device has run every image.
  void Finish();

 private:
  // A BIT output that devices write to `staged`, each image from a new byte.
  struct StagedOutput {
    std::vector<uint8_t> staged;
    int64_t image_bits = 0;
    uint8_t* destination = nullptr;
  };

  std::vector<std::vector<uint8_t>> staged_inputs_;
  std::vector<StagedOutput> staged_outputs_;
  std::vector<const uint8_t*> inputs_;
  std::vector<uint8_t*> outputs_;
  std::vector<Image> images_;
};

}  // namespace qconv

#endif  // QCONV_ENGINE_MODEL_IMAGES_H_
