cmake_minimum_required(VERSION 3.20.6...3.22.6 FATAL_ERROR)

project(CranioShape)

# The catalog needs these three. Tools/set_address.py fills them in from the repository's public address.
set(EXTENSION_HOMEPAGE "")
set(EXTENSION_ICONURL "")
set(EXTENSION_SCREENSHOTURLS "")
set(EXTENSION_CONTRIBUTORS "The CranioShape developers")
set(EXTENSION_DESCRIPTION "Segments the skull from CT or MR, reconstructs its defects with a statistical shape model, shows how uncertain the implant is, and approximates a face from a skull. Research software, not a medical device.")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(SkullModel)
add_subdirectory(SkullReconstruct)
add_subdirectory(FacePrediction)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
