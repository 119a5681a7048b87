// The folder in which shm_open keeps its objects.

#ifndef QCONV_SERVER_SHARED_MEMORY_FOLDER_H_
#define QCONV_SERVER_SHARED_MEMORY_FOLDER_H_

#include <string_view>

namespace qconv::server {

inline constexpr std::string_view kSharedMemoryFolder = "/dev/shm/";

// Removes what killed clients have left. The client libraries name an object
// qconv-*.held, and lock it from before it has a size until they remove it.
// Unlike a process id, a lock means the same in every container.
void RemoveAbandonedObjects();

}  // namespace qconv::server

#endif  // QCONV_SERVER_SHARED_MEMORY_FOLDER_H_
