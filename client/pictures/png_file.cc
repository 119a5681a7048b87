#include "client/pictures/png_file.h"

#include <png.h>

#include <csetjmp>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/pictures/orientation.h"

namespace qconv::pictures {
namespace {

// libpng's simplified reader always applies a file's gamma, which the programs
// that train models ignore.
class PngReader {
 public:
  explicit PngReader(std::string_view file) : unread_(file) {
    png_set_read_fn(png_, this, OnRead);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  absl::StatusOr<Picture> Read() {
    QCONV_RETURN_IF_ERROR(Try([this] { png_read_info(png_, info_); }));
    QCONV_ASSIGN_OR_RETURN(Picture picture,
                           Picture::Create(png_get_image_height(png_, info_),
                                           png_get_image_width(png_, info_)));
    std::vector<uint8_t*> rows(picture.height);
    for (int64_t y = 0; y < picture.height; ++y) rows[y] = picture.at(y, 0);
    QCONV_RETURN_IF_ERROR(Try([&] {
      png_set_expand(png_);
      png_set_strip_16(png_);
      png_set_strip_alpha(png_);
      png_set_gray_to_rgb(png_);
      png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      png_read_image(png_, rows.data());
    }));
    // The orientation may follow the pixels, which are whole in any case.
    Try([this] { png_read_end(png_, info_); }).IgnoreError();
    png_uint_32 size = 0;
    png_byte* exif = nullptr;
    png_get_eXIf_1(png_, info_, &size, &exif);
    return Upright(std::move(picture),
                   OrientationInExif({reinterpret_cast<char*>(exif), size}));
  }

 private:
  // An error jumps out of `step`, which must own nothing.
  absl::Status Try(absl::FunctionRef<void()> step) {
    // NOLINTNEXTLINE(cert-err52-cpp): libpng has no other way to fail.
    if (setjmp(png_jmpbuf(png_)) != 0) {
      return absl::InvalidArgumentError(absl::StrCat("bad PNG: ", error_));
    }
    step();
    return absl::OkStatus();
  }

  static void OnError(png_struct* png, const char* message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->error_ = message;
    png_longjmp(png, 1);
  }

  static void OnRead(png_struct* png, png_byte* bytes, size_t size) {
    auto& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (size > unread.size()) png_error(png, "it is cut off");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(bytes), size));
  }

  std::string_view unread_;
  std::string error_;
  png_struct* png_ =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, this, OnError,
                             /*warn_fn=*/[](png_struct*, const char*) {});
  png_info* info_ = png_create_info_struct(png_);
};

}  // namespace

absl::StatusOr<Picture> DecodePng(std::string_view file) {
  return PngReader(file).Read();
}

absl::StatusOr<std::string> EncodePng(const Picture& picture) {
  png_image png = {};
  png.version = PNG_IMAGE_VERSION;
  png.width = picture.width;
  png.height = picture.height;
  png.format = PNG_FORMAT_RGB;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&png, file.data(), &size, 0,
                                picture.pixels.data(), 0, nullptr) == 0) {
    return absl::InternalError(png.message);
  }
  file.resize(size);
  return file;
}

}  // namespace qconv::pictures
