# Writes OUTPUT, which defines embedded_headers() to hold the files HEADERS of the tree at ROOT.
set(text "#include \"compiler/toolchain/embedded_headers.h\"\n\n")
string(APPEND text "static const om2::EmbeddedHeader kHeaders[] = {\n")
foreach(header IN LISTS HEADERS)
  file(READ ${header} contents)
  file(RELATIVE_PATH path ${ROOT} ${header})
  string(REGEX MATCH "/(.*)" _ ${path})  # As it is included: without src/ or include/.
  string(APPEND text "{\"${CMAKE_MATCH_1}\", R\"om2_header(${contents})om2_header\"},\n")
endforeach()
string(APPEND text "};\n\n")
string(APPEND text "std::span<const om2::EmbeddedHeader> om2::embedded_headers() { return kHeaders; }\n")
file(WRITE ${OUTPUT} "${text}")
