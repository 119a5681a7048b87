// A picture at a model's size.

#ifndef QCONV_CLIENT_PICTURES_RESIZE_H_
#define QCONV_CLIENT_PICTURES_RESIZE_H_

#include <cstdint>

#include "client/pictures/picture.h"

namespace qconv::pictures {

// Stretches it with a bicubic filter that widens as the picture shrinks, so
// that fine patterns do not alias. That is Pillow's default, which most models
// were trained with.
Picture Resized(const Picture& picture, int64_t height, int64_t width);

}  // namespace qconv::pictures

#endif  // QCONV_CLIENT_PICTURES_RESIZE_H_
