// Spares a model's first request the costs of being first.

#ifndef QCONV_SERVER_REPOSITORY_WARM_UP_H_
#define QCONV_SERVER_REPOSITORY_WARM_UP_H_

#include <cstdint>

#include "absl/status/status.h"
#include "engine/engine.h"
#include "engine/store/served_model.h"

namespace qconv::server {

// Runs `model` once on zeros, on the default device, unless it leaves the size
// of its images to requests. Fails if no request could run it. Blocks.
absl::Status WarmUp(Engine& engine, const ModelHandle& model,
                    int64_t max_input_bytes, const Cancellation& cancellation);

}  // namespace qconv::server

#endif  // QCONV_SERVER_REPOSITORY_WARM_UP_H_
