// Cameras store a photograph as the sensor saw it, and note how it was held.

#ifndef QCONV_CLIENT_PICTURES_ORIENTATION_H_
#define QCONV_CLIENT_PICTURES_ORIENTATION_H_

#include <string_view>

#include "client/pictures/picture.h"

namespace qconv::pictures {

// From 1 to 8. It is 1, for upright, unless the bytes clearly say otherwise.
int OrientationInExif(std::string_view tiff);
int OrientationOfJpeg(std::string_view jpeg);

Picture Upright(Picture stored, int orientation);

}  // namespace qconv::pictures

#endif  // QCONV_CLIENT_PICTURES_ORIENTATION_H_
