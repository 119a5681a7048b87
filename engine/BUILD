package(default_visibility = [
    "//bench:__subpackages__",
    "//engine:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "device",
    hdrs = ["device.h"],
    deps = [
        "//engine/model",
        "//engine/tensor",
        "@conda//:absl",
    ],
)

cc_library(
    name = "engine",
    srcs = ["engine.cc"],
    hdrs = ["engine.h"],
    deps = [
        ":device",
        ":options",
        "//base",
        "//engine/graph",
        "//engine/model",
        "//engine/scheduling",
        "//engine/store",
        "//engine/support",
        "//engine/tensor",
        "@conda//:absl",
    ],
)

cc_library(
    name = "options",
    hdrs = ["options.h"],
    deps = ["//engine/tensor"],
)

cc_test(
    name = "engine_test",
    srcs = ["engine_test.cc"],
    deps = [
        ":engine",
        "//engine/support",
        "//engine/testing:fakes",
        "@conda//:gtest_main",
    ],
)
