cc_binary(
    name = "caller",
    srcs = ["caller.cc"],
    deps = [
        "//base",
        "//base:read_file",
        "//client",
        "//client/cli:files",
        "@conda//:absl",
    ],
)
