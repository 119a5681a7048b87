// The parts of Boost.JSON that are not inline.

#include "boost/json/src.hpp"
