package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "base",
    hdrs = [
        "integers.h",
        "status_macros.h",
        "text.h",
        "version.h",
    ],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "id_form",
    hdrs = ["id_form.h"],
    deps = ["@conda//:absl"],
)
