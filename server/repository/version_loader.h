// From the files of one version to a warm model.

#ifndef QCONV_SERVER_REPOSITORY_VERSION_LOADER_H_
#define QCONV_SERVER_REPOSITORY_VERSION_LOADER_H_

#include <atomic>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "engine/engine.h"
#include "engine/store/model_store.h"
#include "engine/support/quota.h"
#include "qconv/v1/model.pb.h"
#include "server/repository/importer.h"
#include "server/repository/listing.h"
#include "server/repository/options.h"
#include "server/rpc/model_loader.h"

namespace qconv::server {

class VersionLoader {
 public:
  // Files count against `memory` while they are held.
  VersionLoader(Engine& engine, ModelLoader& loader, Quota& memory,
                int64_t max_input_bytes, const ImportOptions& import)
      : engine_(engine),
        loader_(loader),
        memory_(memory),
        max_input_bytes_(max_input_bytes),
        importer_(import) {}

  // Gives a pinned model and its labels, and no name. Whether it fails or not,
  // the model stays until the store's next SetVersions. Blocks.
  absl::StatusOr<ModelVersion> Load(const VersionFiles& files,
                                    bool await_accelerators);

  // From any thread. Loads then end soon, and fail.
  void Stop();
  bool stopped() const { return stopped_; }

 private:
  absl::StatusOr<v1::Model> Read(const VersionFiles& files,
                                 Reservation& memory) const;
  absl::StatusOr<ModelHandle> Pin(const v1::Model& model,
                                  const std::string& device);

  Engine& engine_;
  ModelLoader& loader_;
  Quota& memory_;
  const int64_t max_input_bytes_;
  const Importer importer_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_REPOSITORY_VERSION_LOADER_H_
