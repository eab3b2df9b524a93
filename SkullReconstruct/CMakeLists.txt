slicerMacroBuildScriptedModule(
  NAME SkullReconstruct
  SCRIPTS SkullReconstruct.py
  RESOURCES Resources/Icons/SkullReconstruct.svg Resources/UI/SkullReconstruct.ui
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT SkullReconstruct.py)
endif()
