package(default_visibility = [
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "heap",
    hdrs = ["heap.h"],
)

cc_library(
    name = "memory",
    srcs = [
        "default_limits.cc",
        "process_memory.cc",
    ],
    hdrs = [
        "default_limits.h",
        "process_memory.h",
    ],
    deps = [
        "//base:cgroup",
        "//engine:options",
        "//server/admission",
    ],
)

cc_test(
    name = "memory_test",
    srcs = [
        "default_limits_test.cc",
        "process_memory_test.cc",
    ],
    deps = [
        ":memory",
        "@conda//:gtest_main",
    ],
)
