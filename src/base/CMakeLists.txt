om2_sources(sources)
add_library(om2_base STATIC ${sources})
target_include_directories(om2_base PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(om2_base PUBLIC fmt::fmt)
