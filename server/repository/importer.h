// ONNX and TFLite files, through qconv-import and a cache of its results.

#ifndef QCONV_SERVER_REPOSITORY_IMPORTER_H_
#define QCONV_SERVER_REPOSITORY_IMPORTER_H_

#include <atomic>
#include <string>

#include "absl/status/statusor.h"
#include "engine/opencl/programs/disk_cache.h"
#include "server/repository/listing.h"
#include "server/repository/options.h"

namespace qconv::server {

class Importer {
 public:
  explicit Importer(const ImportOptions& options)
      : program_(options.program),
        cache_(options.cache_dir, options.cache_bytes) {}

  // The bytes of a .qconv file. Blocks until it is done or `stop` is set.
  absl::StatusOr<std::string> Import(const VersionFiles& files,
                                     const std::atomic<bool>& stop) const;

 private:
  const std::string program_;
  const opencl::DiskCache cache_;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_REPOSITORY_IMPORTER_H_
