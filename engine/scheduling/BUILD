package(default_visibility = [
    "//engine:__pkg__",
    "//engine/testing:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "scheduling",
    srcs = [
        "batcher.cc",
        "device_router.cc",
    ],
    hdrs = [
        "batcher.h",
        "device_router.h",
        "stream_mode.h",
    ],
    deps = [
        "//base",
        "//engine:device",
        "//engine:options",
        "//engine/model",
        "//engine/store",
        "//engine/support",
        "@conda//:absl",
    ],
)

cc_test(
    name = "scheduling_test",
    srcs = ["batcher_test.cc"],
    deps = [
        ":scheduling",
        "//engine/support",
        "//engine/testing:fakes",
        "@conda//:gtest_main",
    ],
)
