package(default_visibility = [
    "//bench:__subpackages__",
    "//client/load:__pkg__",
    "//engine:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "support",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = ["@conda//:absl"],
)
