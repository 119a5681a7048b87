package(default_visibility = [
    "//client:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "files",
    srcs = ["files.cc"],
    hdrs = ["files.h"],
    visibility = [
        "//bench:__subpackages__",
        "//client:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "npy",
    srcs = ["npy.cc"],
    hdrs = ["npy.h"],
    deps = [
        ":files",
        "//base",
        "//base:read_file",
        "@conda//:absl",
    ],
)

cc_library(
    name = "main",
    srcs = [
        "commands.h",
        "compare.cc",
        "compare.h",
        "connection_flags.cc",
        "connection_flags.h",
        "convolve.cc",
        "dump.cc",
        "dump.h",
        "layouts.cc",
        "layouts.h",
        "load.cc",
        "load.h",
        "load_flags.cc",
        "main.cc",
        "manage.cc",
        "named_files.cc",
        "named_files.h",
        "photographs.cc",
        "photographs.h",
        "report.cc",
        "report.h",
        "run.cc",
        "tensor_files.cc",
        "tensor_files.h",
    ],
    deps = [
        ":files",
        ":npy",
        "//base",
        "//base:byte_order_mark",
        "//base:id_form",
        "//base:printable",
        "//base:read_file",
        "//base:sleep",
        "//base:text_file",
        "//base:top_indices",
        "//client",
        "//client/load:generator",
        "//client/load:reports",
        "//client/load:rpc_sender",
        "//client/load:workload",
        "//client/pictures",
        "//engine/tensor",
        "//proto:dump_manifest",
        "//proto/convert:model_file",
        "//proto/convert:model_id",
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

cc_test(
    name = "cli_test",
    size = "small",
    srcs = [
        "files_test.cc",
        "npy_test.cc",
    ],
    deps = [
        ":files",
        ":npy",
        "//base:read_file",
        "@conda//:gtest_main",
    ],
)
