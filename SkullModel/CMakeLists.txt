# Slicer leaves out an unlisted file without a word, so the package is listed by pattern.
file(GLOB_RECURSE package_scripts RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS cranioshape/*.py)
file(GLOB_RECURSE package_data RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS cranioshape/data/*)
file(GLOB_RECURSE resources RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS Resources/*.ui Resources/*.svg Resources/*.png)
list(FILTER package_data EXCLUDE REGEX "\\.pyc?$")

slicerMacroBuildScriptedModule(
  NAME SkullModel
  SCRIPTS SkullModel.py ${package_scripts}
  RESOURCES ${resources} cranioshape/py.typed cranioshape/__init__.pyi ${package_data}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT SkullModel.py)
endif()
