// Where models come from. docs/model-folder.md explains these under the names
// of their flags.

#ifndef QCONV_SERVER_REPOSITORY_OPTIONS_H_
#define QCONV_SERVER_REPOSITORY_OPTIONS_H_

#include <chrono>
#include <cstdint>
#include <string>

namespace qconv::server {

struct ImportOptions {
  // A path, or a name to look for on PATH.
  std::string program = "qconv-import";
  // Empty keeps nothing.
  std::string cache_dir = {};
  int64_t cache_bytes = int64_t{2} << 30;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_REPOSITORY_OPTIONS_H_
