# Each NAME.c is the plugin dlfilter-NAME.so.
file(GLOB plugin_sources CONFIGURE_DEPENDS *.c)
foreach(source ${plugin_sources})
  cmake_path(GET source STEM name)
  set(plugin dlfilter-${name})
  add_library(${plugin} MODULE ${source})
  target_include_directories(${plugin} PRIVATE ../include/perk/plugin)
  target_link_libraries(${plugin} PRIVATE perk_compiler_flags)
  set_target_properties(${plugin} PROPERTIES PREFIX "" C_VISIBILITY_PRESET default)
  add_dependencies(perk ${plugin})
  if(PERK_INSTALL)
    install(TARGETS ${plugin} DESTINATION ${plugin_folder})
  endif()
endforeach()

# A perk that is not installed finds them here.
file(CREATE_LINK plugins ${PROJECT_BINARY_DIR}/perk-dlfilters SYMBOLIC)
