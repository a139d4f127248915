file(GLOB operator_files CONFIGURE_DEPENDS ops/*/*.cpp)
list(TRANSFORM operator_files REPLACE "^.*/([^/]+)\\.cpp$" "OM2_OPERATOR_FILE(\\1)\n")
string(JOIN "" operator_files ${operator_files})
file(CONFIGURE OUTPUT operator_files.inc CONTENT "${operator_files}")

# The system's C++ compiler takes most of a compile, so -O2 would buy little for twice the build.
set(options $<$<CONFIG:Release>:-O1> -ffp-contract=off)

file(GLOB sources CONFIGURE_DEPENDS graph/*.cpp)
add_library(om2_graph STATIC ${sources})
target_compile_options(om2_graph PRIVATE ${options})
target_link_libraries(om2_graph PUBLIC om2_base PRIVATE xxhash)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/compiler/(graph|import|toolchain)/")
add_library(om2_compiler STATIC ${sources})
target_include_directories(om2_compiler PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(om2_compiler PRIVATE ${options})
target_link_libraries(om2_compiler
  PUBLIC om2_base
  PRIVATE om2 om2_archive_writer om2_graph om2_import om2_loader om2_toolchain)
