cmake_minimum_required(VERSION 3.20.6...3.22.6 FATAL_ERROR)

project(CranioShape)

# The project has no public address yet. The catalog needs these three, so whoever publishes it passes them with -D.
set(EXTENSION_HOMEPAGE "" CACHE STRING "Address of the home page")
set(EXTENSION_ICONURL "" CACHE STRING "Address of Resources/CranioShape.png")
set(EXTENSION_SCREENSHOTURLS "" CACHE STRING "Addresses of the pictures in Resources/Screenshots")
set(EXTENSION_CONTRIBUTORS "The CranioShape developers")
set(EXTENSION_DESCRIPTION "Reconstructs skull defects from CT with a statistical shape model, and shows how uncertain the implant is. Research software, not a medical device.")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(SkullModel)
add_subdirectory(SkullReconstruct)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
