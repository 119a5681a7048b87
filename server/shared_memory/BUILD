package(default_visibility = ["//server:__subpackages__"])

cc_library(
    name = "options",
    hdrs = ["options.h"],
)

cc_library(
    name = "shared_memory",
    srcs = [
        "fault_guard.cc",
        "folder.cc",
        "folder.h",
        "local_users.cc",
        "mapping.cc",
        "shared_memory.cc",
        "shared_tensors.cc",
    ],
    hdrs = [
        "fault_guard.h",
        "local_users.h",
        "mapping.h",
        "shared_memory.h",
        "shared_tensors.h",
    ],
    deps = [
        ":options",
        "//base",
        "//engine/support",
        "//engine/tensor",
        "//server/monitoring",
        "@conda//:absl",
    ],
)
