# Libraries as users build them: with every symbol visible, and statics that the loader unifies.
function(om2_add_operators name source)
  add_library(${name} MODULE ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET default
                                           VISIBILITY_INLINES_HIDDEN OFF)
endfunction()

om2_add_operators(test_operators operators.cpp)
om2_add_operators(faulty_operators faulty_operators.cpp)
om2_add_operators(example_operators ${PROJECT_SOURCE_DIR}/examples/custom_ops/operators.cpp)
om2_add_operators(stamp_1 stamp.cpp STAMP=1)
om2_add_operators(stamp_2 stamp.cpp STAMP=2)
om2_add_operators(stamp_per_thread stamp.cpp STAMP=3 PER_THREAD)

add_executable(custom_cycles cycles.c)
target_link_libraries(custom_cycles PRIVATE om2)
