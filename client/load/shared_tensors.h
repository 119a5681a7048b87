// A workload's tensors in shared memory.

#ifndef QCONV_CLIENT_LOAD_SHARED_TENSORS_H_
#define QCONV_CLIENT_LOAD_SHARED_TENSORS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/load/workload.h"
#include "qconv/shared_buffer.h"
#include "qconv/v1/conv_service.pb.h"

namespace qconv::load {

// Where one request's outputs go. Several share an object, since a server maps
// only so many.
struct OutputRoom {
  std::shared_ptr<const SharedBuffer> object;
  int64_t offset = 0;
};

// All requests read one copy of the inputs. Each in flight has room of its own
// for its outputs. Thread-safe.
class SharedTensors {
 public:
  // `workload` must outlive the result.
  static absl::StatusOr<std::unique_ptr<SharedTensors>> Create(
      const Workload& workload);

  // Room for the outputs of any sample.
  absl::StatusOr<OutputRoom> Borrow();

  // Gives `request` the inputs of `sample`, and sends its outputs to `room`.
  void Attach(const Sample& sample, const OutputRoom& room,
              v1::RunRequest& request) const;

  // As Sample::Verify, for `outputs` whose bytes are in `room`.
  static absl::Status Verify(const Sample& sample, const OutputRoom& room,
                             const Tensors& outputs);

  // The server must be done with `room`.
  void Return(OutputRoom room);

 private:
  SharedTensors(SharedBuffer inputs, int64_t room_bytes)
      : inputs_(std::move(inputs)), room_bytes_(room_bytes) {}

  const SharedBuffer inputs_;
  const int64_t room_bytes_;
  // Requests that have only `inputs` and `input_memory`.
  std::map<const Sample*, v1::RunRequest> references_;

  std::mutex mutex_;
  std::vector<OutputRoom> free_rooms_;
};

}  // namespace qconv::load

#endif  // QCONV_CLIENT_LOAD_SHARED_TENSORS_H_
