// Writes lines from a thread of its own, so that a reader who has stopped
// holds up nobody.

#ifndef QCONV_SERVER_MONITORING_LOG_WRITER_H_
#define QCONV_SERVER_MONITORING_LOG_WRITER_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

namespace qconv::server {

// Thread-safe. It must never be destroyed, as its thread may be stuck.
class LogWriter {
 public:
  // To standard error.
  LogWriter();

  // Drops the line if too much is waiting.
  void Write(std::string_view line);
  // The lines dropped since the last call, once there is room again. Else 0.
  int64_t TakeDropCount();
  // Waits for what has been written, but for no longer than `patience`.
  void Flush(std::chrono::milliseconds patience);

 private:
  [[noreturn]] void Work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string waiting_;
  bool writing_ = false;
  int64_t dropped_ = 0;
};

}  // namespace qconv::server

#endif  // QCONV_SERVER_MONITORING_LOG_WRITER_H_
