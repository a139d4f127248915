cmake_minimum_required(VERSION 3.25)
project(om2 VERSION 0.1.0 LANGUAGES C CXX)

option(OM2_COMPILER "Build the compiler and the om2 program, not only the runtime" ON)
option(OM2_PYTHON "Build the Python module" OFF)
option(OM2_TESTS "Build the tests, examples and benchmarks" OFF)
option(OM2_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${OM2_WERROR})
# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)

# The .cpp files of the current folder and below.
function(om2_sources variable)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

add_subdirectory(src/base)
add_subdirectory(src/archive)
add_subdirectory(src/runtime)

if(OM2_COMPILER)
  add_subdirectory(src/compiler/import)
  add_subdirectory(src/compiler/toolchain)
  add_subdirectory(src/compiler)
  add_subdirectory(src/cli)
  if(OM2_PYTHON)
    add_subdirectory(python)
  endif()
endif()

if(OM2_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
