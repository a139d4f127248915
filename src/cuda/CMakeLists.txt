if(OM2_CUDA STREQUAL "AUTO")
  set(need QUIET)
else()
  set(need REQUIRED)
  set(need_file REQUIRED)
endif()
find_package(CUDAToolkit 12 ${need})
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ${need_file})
find_library(CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR} ${need_file})
if(OM2_CUDA STREQUAL "AUTO" AND NOT (CUDAToolkit_NVCC_EXECUTABLE AND TARGET CUDA::cuda_driver AND
                                     TARGET CUDA::cublasLt AND CUDNN_INCLUDE_DIR AND CUDNN_LIBRARY))
  message(STATUS "No CUDA back end: it needs CUDA 12 or later, with cuBLASLt, and cuDNN 9")
  return()
endif()

# The back end's own kernels, as an array: for the common GPUs, with PTX for the others.
set(kernels ${CMAKE_CURRENT_BINARY_DIR}/plain_kernels)
add_custom_command(
  OUTPUT ${kernels}.c
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -fatbin -std=c++20
          -gencode=arch=compute_80,code=[sm_80,sm_90,compute_80] -I${PROJECT_SOURCE_DIR}/src
          -I${PROJECT_SOURCE_DIR}/include -MD -MF ${kernels}.d -MT ${kernels}.c
          ${CMAKE_CURRENT_SOURCE_DIR}/plain_kernels.cu -o ${kernels}.fatbin
  COMMAND ${CUDAToolkit_BIN_DIR}/bin2c --const --type longlong --name om2_plain_kernels
          ${kernels}.fatbin > ${kernels}.c
  DEPENDS plain_kernels.cu
  DEPFILE ${kernels}.d
  VERBATIM)

om2_sources(sources)
add_library(om2_cuda MODULE ${sources} ${kernels}.c)
target_compile_definitions(om2_cuda PRIVATE OM2_VERSION="${PROJECT_VERSION}")
target_include_directories(om2_cuda SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
target_link_libraries(om2_cuda PRIVATE om2_base CUDA::cuda_driver CUDA::cublasLt ${CUDNN_LIBRARY})
set(exports ${PROJECT_SOURCE_DIR}/src/runtime/exports.map)
target_link_options(om2_cuda PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)

# In a wheel it finds the libraries of NVIDIA's own wheels, or else those that it was built with.
if(SKBUILD)
  set(wheels cu${CUDAToolkit_VERSION_MAJOR} cublas cudnn)
  list(TRANSFORM wheels REPLACE ".+" "$ORIGIN/../../nvidia/\\0/lib")
  cmake_path(GET CUDNN_LIBRARY PARENT_PATH cudnn_folder)
  set_target_properties(om2_cuda PROPERTIES INSTALL_RPATH
                        "${wheels};${CUDAToolkit_LIBRARY_DIR};${cudnn_folder}")
  install(TARGETS om2_cuda LIBRARY DESTINATION om2/lib COMPONENT wheel)
endif()
