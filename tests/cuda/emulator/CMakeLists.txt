om2_sources(sources)
add_library(om2_cuda_emulator MODULE ${sources})
target_compile_definitions(om2_cuda_emulator PRIVATE OM2_VERSION="${PROJECT_VERSION}")
target_link_libraries(om2_cuda_emulator PRIVATE om2_loader)
target_link_options(om2_cuda_emulator PRIVATE LINKER:-z,nodelete)
add_dependencies(test_programs om2_cuda_emulator)

set_source_files_properties(products.cpp PROPERTIES COMPILE_OPTIONS -O3)
# Neither sanitizers nor shadow stacks can follow the fibers.
set_source_files_properties(grid.cpp PROPERTIES COMPILE_OPTIONS
                            "-fno-sanitize=all;-fcf-protection=none")
