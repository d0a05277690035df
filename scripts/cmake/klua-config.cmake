# For find_package(klua): the targets klua::klua, which is shared, and klua::static.
if(TARGET klua::klua)
  return()
endif()

# The paths start at this file, so that the installation can be moved.
get_filename_component(_klua_here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_klua_libdir "${_klua_here}/../.." ABSOLUTE)
get_filename_component(_klua_includedir "${_klua_libdir}/@INCLUDEDIR@" ABSOLUTE)

add_library(klua::klua SHARED IMPORTED)
set_target_properties(klua::klua PROPERTIES
  IMPORTED_LOCATION "${_klua_libdir}/@SONAME@"
  IMPORTED_SONAME "@SONAME@"
  INTERFACE_INCLUDE_DIRECTORIES "${_klua_includedir}")

separate_arguments(_klua_libraries UNIX_COMMAND "@LIBS@")
add_library(klua::static STATIC IMPORTED)
set_target_properties(klua::static PROPERTIES
  IMPORTED_LOCATION "${_klua_libdir}/libklua.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_klua_includedir}"
  INTERFACE_LINK_LIBRARIES "${_klua_libraries}")
