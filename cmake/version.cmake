# A script: writes the header OUTPUT with the version of the sources in SOURCE, unless it holds that already.
# The digest tells apart trees that have the same commit, or none.

# `git archive` fills this in.
set(commit "$Format:%h$")
if(EXISTS ${SOURCE}/.git)
  execute_process(COMMAND git -C ${SOURCE} rev-parse --short HEAD OUTPUT_VARIABLE commit
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT commit MATCHES "^[0-9a-f]+$")
  set(commit unknown)
endif()

set(patterns backend frontend ir passes scheduler sim tools)
list(TRANSFORM patterns REPLACE ".+" "${SOURCE}/\\0/*.h;${SOURCE}/\\0/*.cpp;${SOURCE}/\\0/*.json;${SOURCE}/\\0/*.txt")
file(GLOB_RECURSE files ${patterns} ${SOURCE}/cmake/*.cmake)
list(REMOVE_ITEM files ${CMAKE_CURRENT_LIST_FILE})
set(digests "")
foreach(file ${files} ${SOURCE}/CMakeLists.txt)
  file(SHA1 ${file} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA1 digest ${digests})
string(SUBSTRING ${digest} 0 8 digest)

file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "#define PIMCC_VERSION \"${RELEASE}+${commit}.${digest}\"\n")
