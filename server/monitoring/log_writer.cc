#include "server/monitoring/log_writer.h"

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <thread>
#include <utility>

namespace qconv::server {

namespace {

constexpr size_t kMaxWaitingBytes = 1 << 20;

}  // namespace

LogWriter::LogWriter() {
  std::thread([this] { Work(); }).detach();
}

void LogWriter::Write(std::string_view line) {
  const std::lock_guard lock(mutex_);
  if (waiting_.size() >= kMaxWaitingBytes) {
    ++dropped_;
    return;
  }
  waiting_ += line;
  changed_.notify_all();
}

int64_t LogWriter::TakeDropCount() {
  const std::lock_guard lock(mutex_);
  return waiting_.size() < kMaxWaitingBytes / 2 ? std::exchange(dropped_, 0)
                                                : 0;
}

void LogWriter::Flush(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience,
                    [this] { return waiting_.empty() && !writing_; });
}

void LogWriter::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return !waiting_.empty(); });
    const std::string lines = std::exchange(waiting_, {});
    writing_ = true;
    lock.unlock();
    // Not through stdio, whose lock the process needs in order to exit.
    for (std::string_view left = lines; !left.empty();) {
      const ssize_t count = write(STDERR_FILENO, left.data(), left.size());
      if (count < 0 && errno != EINTR) break;
      if (count > 0) left.remove_prefix(count);
    }
    lock.lock();
    writing_ = false;
    changed_.notify_all();
  }
}

}  // namespace qconv::server
