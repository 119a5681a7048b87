// Sends a workload's requests through the client library.

#ifndef QCONV_CLIENT_LOAD_RPC_SENDER_H_
#define QCONV_CLIENT_LOAD_RPC_SENDER_H_

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/load/generator.h"
#include "client/load/shared_tensors.h"
#include "client/load/workload.h"
#include "qconv/client.h"

namespace qconv::load {

enum class Rpc { kConvolve, kRun, kRunStream };

struct RpcOptions {
  Rpc rpc = Rpc::kRun;
  // If set, the server holds the workload's one model under this name.
  std::string model_name;
  std::string device;
  v1::Priority priority = v1::PRIORITY_UNSPECIFIED;
  // Clients that take turns. Each has one stream, if streams are used.
  int connections = 1;
  // If positive, a client is replaced after this many requests.
  int64_t reconnect_every = 0;
  // Whether runs pass their inputs and outputs by reference.
  bool shared_memory = false;
};

// Several threads may call Send at once.
class RpcSender final : public Sender {
 public:
  using Connect = std::function<std::unique_ptr<Client>()>;

  // `workload` must outlive it.
  RpcSender(const Workload& workload, RpcOptions options, Connect connect);
  ~RpcSender() override;

  // Creates the models on `client`'s server and runs each once, so that packing
  // weights and building kernels are not measured. Must succeed before Send.
  absl::Status Prepare(const Client& client, absl::Duration timeout);

  // Makes the connections, which are otherwise made by their first requests.
  absl::Status Open(const CallOptions& options);

  void Send(Clock::time_point deadline, Done done) override;
  void Cancel() override;

 private:
  struct Link;
  struct Call;

  v1::ConvolveRequest ConvolveRequestFor(const Sample& sample) const;
  v1::RunRequest RunRequestFor(const Sample& sample,
                               const OutputRoom* room) const;
  std::unique_ptr<Link> NewLink() const;
  Link& NextLink();
  void Start(Call call) const;
  void Run(Call call, bool with_model) const;

  const Workload& workload_;
  const RpcOptions options_;
  const Connect connect_;
  std::vector<std::string> model_ids_;
  // Null unless it is used. It outlives the links, whose callbacks use it.
  std::unique_ptr<SharedTensors> shared_;

  // Guards the rest during Send.
  std::mutex mutex_;
  int64_t sent_ = 0;
  std::vector<std::unique_ptr<Link>> links_;
  // Replaced, but with requests in flight.
  std::list<std::unique_ptr<Link>> retired_;
};

}  // namespace qconv::load

#endif  // QCONV_CLIENT_LOAD_RPC_SENDER_H_
