#include "engine/opencl/programs/disk_cache.h"

#include <sys/stat.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "engine/testing/opencl/test_rig.h"

namespace qconv::opencl {
namespace {

namespace fs = std::filesystem;
using DiskCacheTest = RigTest;

TEST_F(DiskCacheTest, WhateverIsInAFilesPlaceIsAMiss) {
  const fs::path folder = fs::path(Folder()) / "made" / "here";
  const DiskCache cache(folder, 1 << 20);
  cache.Put("key", "value");
  EXPECT_EQ(cache.Get("key"), "value");
  EXPECT_EQ(cache.Get("other"), std::nullopt);

  const fs::path file = fs::directory_iterator(folder)->path();
  for (const int size : {36, 5, 0, 2 << 20}) {
    fs::resize_file(file, size);
    EXPECT_EQ(cache.Get("key"), std::nullopt) << size;
  }
  fs::remove(file);
  ASSERT_EQ(mkfifo(file.c_str(), 0600), 0);
  EXPECT_EQ(cache.Get("key"), std::nullopt);
  cache.Put("key", "mended");
  EXPECT_EQ(cache.Get("key"), "mended");
}

TEST_F(DiskCacheTest, AnUnwritableFolderKeepsNothing) {
  const fs::path file = fs::path(Folder()) / "file";
  std::ofstream(file) << "text";
  const DiskCache cache(file / "folder", 1 << 20);
  cache.Put("key", "value");
  EXPECT_EQ(cache.Get("key"), std::nullopt);
}

TEST_F(DiskCacheTest, DropsItsOwnLeastRecentlyUsedFiles) {
  const fs::path folder = Folder();
  std::ofstream(folder / "notes.txt") << std::string(100'000, 'x');
  const DiskCache cache(folder, 2 * 4096);
  cache.Put("used", "1");
  cache.Put("unused", "2");
  for (const auto& file : fs::directory_iterator(folder)) {
    fs::last_write_time(file, file.last_write_time() - std::chrono::hours(1));
  }
  EXPECT_EQ(cache.Get("used"), "1");
  cache.Put("new", "3");
  EXPECT_EQ(cache.Get("unused"), std::nullopt);
  EXPECT_EQ(cache.Get("used"), "1");
  EXPECT_EQ(cache.Get("new"), "3");
  EXPECT_TRUE(fs::exists(folder / "notes.txt"));
}

TEST_F(DiskCacheTest, SharersSeeWholeValues) {
  const std::string folder = Folder();
  std::vector<std::jthread> servers;
  for (const char letter : {'a', 'b', 'c'}) {
    servers.emplace_back([&folder, letter] {
      const DiskCache cache(folder, 1 << 20);
      for (int i = 0; i < 30; ++i) {
        cache.Put("key", std::string(50'000, letter));
        const std::string value = cache.Get("key").value_or("missing");
        EXPECT_EQ(value, std::string(50'000, value[0]));
      }
    });
  }
}

}  // namespace
}  // namespace qconv::opencl
