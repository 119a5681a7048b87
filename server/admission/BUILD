package(default_visibility = ["//server:__subpackages__"])

cc_library(
    name = "admission",
    hdrs = ["call_limits.h"],
)
