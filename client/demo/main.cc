// `./run demo`: a server on loopback, and real work through it over gRPC.

#include <filesystem>
#include <iostream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/log/initialize.h"
#include "base/status_macros.h"
#include "client/demo/demo.h"
#include "server/server.h"

namespace qconv::demo {
namespace {

constexpr char kOutput[] = "qconv-demo.png";

constexpr char kUsage[] = R"(usage: ./run demo [IMAGE]

Starts a server, filters IMAGE (a PNG or a JPEG; by default a fractal) into
qconv-demo.png, then checks and times the convolutions of ResNet-50.
)";

absl::StatusOr<Picture> ChoosePicture(const char* path) {
  if (path == nullptr) return DrawFractal();
  if (std::error_code absent;
      std::filesystem::equivalent(path, kOutput, absent)) {
    return absl::InvalidArgumentError(std::string(path) +
                                      " would be overwritten: rename it");
  }
  return pictures::ReadPicture(path);
}

absl::Status RunDemo(const char* image_path) {
  QCONV_ASSIGN_OR_RETURN(Picture picture, ChoosePicture(image_path));

  server::Options options;
  options.listen = "127.0.0.1:0";
  QCONV_ASSIGN_OR_RETURN(const auto server, server::Server::Start(options));
  const Client client(server->address());
  QCONV_ASSIGN_OR_RETURN(const v1::ServerInfo info, client.GetServerInfo({}));
  std::cout << "qconv " << info.version() << " on " << server->address()
            << '\n';
  for (const v1::DeviceInfo& device : info.devices()) {
    if (device.id() != info.default_device()) continue;
    std::cout << device.name() << " (" << device.instruction_set()
              << ", parallelism " << device.parallelism() << ")\n";
  }

  QCONV_ASSIGN_OR_RETURN(const Picture montage,
                         RunFilters(client, std::move(picture)));
  QCONV_RETURN_IF_ERROR(WritePng(kOutput, montage));
  std::cout << "Wrote " << kOutput << ": the picture, then each filter.\n";

  QCONV_RETURN_IF_ERROR(RunResNet(client));
  std::cout << "Every output equals the reference, byte for byte.\n";
  return absl::OkStatus();
}

}  // namespace
}  // namespace qconv::demo

int main(int argc, char** argv) {
  absl::InitializeLog();
  const std::string_view argument = argc > 1 ? argv[1] : "";
  if (argument == "--help" || argument == "-h") {
    std::cout << qconv::demo::kUsage;
    return 0;
  }
  if (argc > 2 || argument.starts_with('-')) {
    std::cerr << qconv::demo::kUsage;
    return 2;
  }
  const absl::Status status =
      qconv::demo::RunDemo(argc > 1 ? argv[1] : nullptr);
  if (status.ok()) return 0;
  std::cerr << "demo: " << status.message() << '\n';
  return 1;
}
