// The two parts of the demo. Each prints what it did, and fails if any reply
// differs from the reference implementation's.

#ifndef QCONV_CLIENT_DEMO_DEMO_H_
#define QCONV_CLIENT_DEMO_DEMO_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/demo/drawing.h"
#include "qconv/client.h"

namespace qconv::demo {

// The picture, shrunk if it is large, beside its filtered forms.
absl::StatusOr<Picture> RunFilters(const Client& client, Picture picture);

// Times each distinct convolution of ResNet-50 on random data.
absl::Status RunResNet(const Client& client);

}  // namespace qconv::demo

#endif  // QCONV_CLIENT_DEMO_DEMO_H_
