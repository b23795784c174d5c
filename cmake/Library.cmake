# One set of objects makes three libraries: libgyre.a, libgyre.so and the drop-in libuv.so.1.
include(cmake/Platform.cmake)

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

add_library(gyre_objects OBJECT ${sources})
gyre_configure_target(gyre_objects)
target_include_directories(gyre_objects PRIVATE include src)
if(NOT APPLE)
  target_compile_options(gyre_objects PRIVATE -fno-plt -fno-semantic-interposition)
endif()
if(uses_stand_in)
  # Only these files are compiled differently, so that the others serve both pollers.
  list(FILTER sources INCLUDE REGEX "_kqueue[.]c$|^${GYRE_KQUEUE_EMULATOR}/")
  set_source_files_properties(${sources} PROPERTIES INCLUDE_DIRECTORIES ${GYRE_KQUEUE_EMULATOR})
endif()
set_target_properties(gyre_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)

function(gyre_add_library target kind)
  add_library(${target} ${kind} $<TARGET_OBJECTS:gyre_objects>)
  gyre_configure_target(${target})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${target} PUBLIC Threads::Threads PRIVATE ${CMAKE_DL_LIBS} ${platform_libraries})
  set_target_properties(${target} PROPERTIES ${ARGN})
  if(kind STREQUAL "SHARED" AND gyre_system STREQUAL "linux")
    # Our calls to our own public functions skip the symbol table.
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
  endif()
endfunction()

gyre_add_library(gyre_static STATIC OUTPUT_NAME gyre)
gyre_add_library(gyre SHARED VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
gyre_add_library(gyre_dropin SHARED OUTPUT_NAME uv SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gyre)
