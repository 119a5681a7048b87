package(default_visibility = [
    "//engine:__pkg__",
    "//engine/scheduling:__pkg__",
    "//engine/testing:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "store",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//base",
        "//base:id_form",
        "//engine:device",
        "//engine/model",
        "//engine/support",
        "//engine/tensor",
        "@conda//:absl",
    ],
)

cc_test(
    name = "store_test",
    srcs = ["model_store_test.cc"],
    deps = [
        ":store",
        "//engine/testing:fakes",
        "@conda//:absl",
        "@conda//:gtest_main",
    ],
)
