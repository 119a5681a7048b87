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
        "//engine/graph",
        "@conda//:absl",
    ],
)

cc_library(
    name = "options",
    hdrs = ["options.h"],
    deps = ["//engine/graph"],
)

cc_library(
    name = "lru_order",
    hdrs = ["lru_order.h"],
)

cc_library(
    name = "worker_pool",
    srcs = ["worker_pool.cc"],
    hdrs = ["worker_pool.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "engine",
    srcs = [
        "batcher.cc",
        "device_router.cc",
        "engine.cc",
        "model_store.cc",
        "plan_cache.cc",
    ],
    hdrs = [
        "batcher.h",
        "clock.h",
        "device_router.h",
        "engine.h",
        "model_store.h",
        "overload.h",
        "pace.h",
        "plan_cache.h",
        "priority.h",
        "served_model.h",
    ],
    deps = [
        ":device",
        ":lru_order",
        ":options",
        ":worker_pool",
        "//base",
        "//base:id_form",
        "//engine/graph",
        "@conda//:absl",
    ],
)

cc_library(
    name = "fakes",
    testonly = True,
    srcs = ["fake_device.cc"],
    hdrs = [
        "fake_clock.h",
        "fake_device.h",
    ],
    deps = [
        ":device",
        ":engine",
        "@conda//:absl",
    ],
)

cc_test(
    name = "engine_test",
    size = "small",
    srcs = [
        "batcher_test.cc",
        "engine_test.cc",
        "model_store_test.cc",
    ],
    deps = [
        ":engine",
        ":fakes",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)
