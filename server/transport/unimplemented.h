// The answer to a call that the server does not have.

#ifndef QCONV_SERVER_TRANSPORT_UNIMPLEMENTED_H_
#define QCONV_SERVER_TRANSPORT_UNIMPLEMENTED_H_

#include <string_view>

#include "absl/status/status.h"

namespace qconv::server {

// UNIMPLEMENTED, with what to use instead. `path` is gRPC's or HTTP's.
absl::Status Unimplemented(std::string_view path);

}  // namespace qconv::server

#endif  // QCONV_SERVER_TRANSPORT_UNIMPLEMENTED_H_
