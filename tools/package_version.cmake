# A release satisfies a request for itself or an earlier one of its major version, so
# that a project which names the release it was written for builds after an upgrade.

set(PACKAGE_VERSION "@VERSION@")

string(REGEX MATCH "^[0-9]+" _qconv_major "${PACKAGE_VERSION}")
if(PACKAGE_FIND_VERSION VERSION_GREATER_EQUAL _qconv_major
   AND PACKAGE_FIND_VERSION VERSION_LESS_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_FIND_VERSION VERSION_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
