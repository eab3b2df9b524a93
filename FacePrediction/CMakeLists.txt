# Slicer leaves out an unlisted file without a word, so the resources are listed by pattern.
file(GLOB_RECURSE resources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS Resources/*.ui Resources/*.svg)

slicerMacroBuildScriptedModule(
  NAME FacePrediction
  SCRIPTS FacePrediction.py
  RESOURCES ${resources}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT FacePrediction.py)
endif()
