om2_sources(sources)
add_library(om2_loader STATIC ${sources})
target_link_libraries(om2_loader PUBLIC om2_archive ${CMAKE_DL_LIBS})
