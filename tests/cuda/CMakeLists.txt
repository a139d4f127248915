add_subdirectory(emulator)

# Tests the back end that $OM2_CUDA_LIBRARY names, or else the emulator.
add_executable(cuda_device_test back_end.cpp device_test.cpp product_trial.cpp
                                products_test.cpp)
target_include_directories(cuda_device_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(cuda_device_test PRIVATE om2_base GTest::gmock_main ${CMAKE_DL_LIBS})
add_dependencies(cuda_device_test om2_cuda_emulator)
add_dependencies(test_programs cuda_device_test)
add_test(NAME cuda_device_test COMMAND cuda_device_test --gtest_brief=1)

# lib/sample_kernels.KIND.ptx and .cubin, where the test looks for them.
function(build_sample_kernels kind nvcc)
  set(stem ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/sample_kernels.${kind})
  add_custom_command(
    OUTPUT ${stem}.ptx ${stem}.cubin
    COMMAND ${CMAKE_COMMAND} -E env CPATH=${PROJECT_SOURCE_DIR}/src:${PROJECT_SOURCE_DIR}/include
            ${nvcc} -ptx -std=c++20 -arch=compute_80 ${CMAKE_CURRENT_SOURCE_DIR}/sample_kernels.cu
            -o ${stem}.ptx
    COMMAND ${nvcc} -cubin -arch=sm_90 ${stem}.ptx -o ${stem}.cubin
    DEPENDS sample_kernels.cu ${ARGN})
  target_sources(cuda_device_test PRIVATE ${stem}.cubin)
endfunction()

file(GLOB_RECURSE emulator_headers emulator/*.h)
build_sample_kernels(emulator ${CMAKE_CURRENT_SOURCE_DIR}/emulator/nvcc ${emulator_headers})
if(TARGET om2_cuda)
  build_sample_kernels(gpu ${CUDAToolkit_NVCC_EXECUTABLE}
                       ${PROJECT_SOURCE_DIR}/src/kernels/cuda/hardware.h)
endif()
