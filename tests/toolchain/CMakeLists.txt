om2_add_test(toolchain_test om2_toolchain ${CMAKE_DL_LIBS})
