cc_test(
    name = "graphs_test",
    size = "medium",
    srcs = [
        "formats_test.cc",
        "inspection_test.cc",
    ],
    data = glob(["format_*"]),
    deps = [
        "//base:read_file",
        "//proto/convert:model_file",
        "//tests/support:test_server",
        "@conda//:protobuf",
    ],
)
