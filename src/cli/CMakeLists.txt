find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

om2_sources(sources)
add_executable(om2_program ${sources})
set_target_properties(om2_program PROPERTIES OUTPUT_NAME om2)
target_link_libraries(om2_program PRIVATE om2 om2_archive_writer om2_compiler CLI11::CLI11
                                          nlohmann_json::nlohmann_json PkgConfig::MINIZIP)
# Large templates that run once: optimising them would only slow the build.
set_source_files_properties(main.cpp json_report.cpp PROPERTIES COMPILE_OPTIONS -O0)
