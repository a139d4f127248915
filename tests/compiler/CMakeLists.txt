if(OM2_COMPILER)
  om2_add_test(compiler_test om2_graph)
endif()
