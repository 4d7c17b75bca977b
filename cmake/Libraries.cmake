# libperk as other programs link it: perk::perk is shared, and perk::static is not.

# Archives such as libiberty.a become part of libperk.a. Whoever links that must name the rest.
set(bundled_archives "")
set(system_libraries -pthread -lm)
get_target_property(dependencies perk_dependencies INTERFACE_LINK_LIBRARIES)
foreach(dependency ${dependencies})
  if(dependency MATCHES "\\.a$")
    list(APPEND bundled_archives ${dependency})
  elseif(dependency MATCHES "^(.*)/lib([^/]*)\\.so$")
    list(APPEND system_libraries -L${CMAKE_MATCH_1} -l${CMAKE_MATCH_2})
  endif()
endforeach()
set(direct_libraries ${PERK_REQUIRED_LDFLAGS} ${system_libraries})
set(all_libraries ${PERK_REQUIRED_STATIC_LDFLAGS} ${system_libraries})
foreach(folder ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
  list(REMOVE_ITEM direct_libraries -L${folder})
  list(REMOVE_ITEM all_libraries -L${folder})
endforeach()

add_library(perk_shared SHARED)
add_library(perk::perk ALIAS perk_shared)
target_link_libraries(perk_shared PRIVATE perk_objects)
target_link_options(perk_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/libperk.map)
set_target_properties(perk_shared PROPERTIES
  EXPORT_NAME perk VERSION ${PROJECT_VERSION} SOVERSION 0
  LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/libperk.map)

# Internal names have no prefix, so the archive holds one object in which they are all local.
# That needs machine code, not LTO's; and without section groups, which the final link could drop
# in favour of the program's own.
target_compile_options(perk_objects PRIVATE -fno-lto)
set(prelinked ${PROJECT_BINARY_DIR}/libperk.o)
add_custom_command(OUTPUT ${prelinked}
  COMMAND ${CMAKE_LINKER} -r -o ${prelinked} $<TARGET_OBJECTS:perk_objects> ${bundled_archives}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=perk_* --remove-section=.group
    ${prelinked}
  DEPENDS perk_objects $<TARGET_OBJECTS:perk_objects> ${bundled_archives}
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(perk_static STATIC ${prelinked})
add_library(perk::static ALIAS perk_static)
target_link_libraries(perk_static INTERFACE ${direct_libraries})
set_target_properties(perk_static PROPERTIES EXPORT_NAME static LINKER_LANGUAGE C)

foreach(library perk_shared perk_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME perk)
  target_include_directories(${library} SYSTEM INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()
