# Each unit/SUBSYSTEM/NAME_test.c is one cmocka program, and one CTest test called NAME.
set(CMOCKA_SOURCE "" CACHE PATH "cmocka's source tree, for a target that has no package of it")
if(CMOCKA_SOURCE)
  add_library(cmocka STATIC ${CMOCKA_SOURCE}/src/cmocka.c)
  target_include_directories(cmocka PRIVATE ${CMOCKA_SOURCE}/include)
  target_compile_definitions(cmocka PRIVATE HAVE_SIGNAL_H HAVE_INTTYPES_H
    "$<IF:$<BOOL:${WIN32}>,HAVE_MALLOC_H,HAVE_STRINGS_H;HAVE_SIGLONGJMP>")
  target_compile_options(cmocka PRIVATE -w)
  set(CMOCKA_INCLUDE_DIR ${CMOCKA_SOURCE}/include)
  set(CMOCKA_LIBRARY cmocka)
else()
  find_path(CMOCKA_INCLUDE_DIR cmocka.h)
  find_library(CMOCKA_LIBRARY cmocka)
endif()
if(NOT CMOCKA_INCLUDE_DIR OR NOT CMOCKA_LIBRARY)
  message(FATAL_ERROR "The tests need cmocka. Run scripts/test, or pass -DBUILD_TESTING=OFF.")
endif()

file(GLOB test_sources CONFIGURE_DEPENDS unit/*/*_test.c)
if(WIN32)
  file(GLOB support_sources CONFIGURE_DEPENDS support/*.c support/win/*.c)
  list(FILTER support_sources EXCLUDE REGEX "/fs_event_fixture.c$")
  list(FILTER test_sources EXCLUDE REGEX "/(linux|posix)_[^/]*$")
else()
  file(GLOB support_sources CONFIGURE_DEPENDS support/*.c support/unix/*.c)
  list(FILTER test_sources EXCLUDE REGEX "/win_[^/]*$")
endif()

add_library(test_support STATIC ${support_sources})
gyre_configure_target(test_support)
target_include_directories(test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_include_directories(test_support SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
target_link_libraries(test_support PUBLIC gyre_static ${CMOCKA_LIBRARY})

# Most of a Windows build is spent reading <windows.h>. This hides an #include that is missing, so it
# does not apply to the DLL, which has the same sources as the static library.
option(GYRE_TEST_PRECOMPILE "Read Windows' headers only once" OFF)
if(GYRE_TEST_PRECOMPILE)
  target_precompile_headers(gyre_static PRIVATE <winsock2.h> <ws2tcpip.h>)
  target_precompile_headers(test_support REUSE_FROM gyre_static)
endif()

# Only this file knows the poller, so that the other objects serve for any.
set_source_files_properties(support/unix/platform.c PROPERTIES
  COMPILE_DEFINITIONS POLLER="${gyre_poller}")

function(gyre_skip_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION Skipped LABELS cmocka)
endfunction()

# Only GNU-like linkers have --wrap. Elsewhere a program that wraps calls is skipped whole,
# unless it marks the tests that depend on them with skip_without_wraps.
if(APPLE OR MSVC OR ZIG_TARGET)
  set(can_wrap OFF)
else()
  set(can_wrap ON)
endif()
option(GYRE_TEST_WRAPS "Let tests intercept the library's calls" ${can_wrap})

add_custom_target(cmocka_tests)
foreach(source IN LISTS test_sources)
  cmake_path(GET source STEM program)
  string(REGEX REPLACE "_test$" "" name ${program})
  if(name MATCHES "^linux_" AND NOT gyre_system STREQUAL "linux")
    gyre_skip_test(${name} "it tests code that only a Linux build has")
    continue()
  elseif(name MATCHES "^(linux|posix)_(epoll|kqueue)$" AND NOT name MATCHES "_${gyre_poller}$")
    gyre_skip_test(${name} "it tests another poller")
    continue()
  endif()
  add_executable(${program} ${source})
  gyre_configure_target(${program})
  # A test is `void name(void** state)` and a callback has a fixed shape, used or not.
  target_compile_options(${program} PRIVATE $<$<NOT:$<BOOL:${MSVC}>>:-Wno-unused-parameter>)
  target_link_libraries(${program} PRIVATE test_support)
  if(GYRE_TEST_PRECOMPILE)
    target_precompile_headers(${program} REUSE_FROM gyre_static)
  endif()

  # A line `// WRAPS: a b` sends the library's calls of a and b to __wrap_a and __wrap_b.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(STRINGS ${source} wraps REGEX "^// WRAPS: ")
  string(REPLACE "// WRAPS: " "" wraps "${wraps}")
  string(REPLACE " " ";" wraps "${wraps}")
  if(GYRE_TEST_WRAPS)
    list(TRANSFORM wraps PREPEND "LINKER:--wrap=")
    target_link_options(${program} PRIVATE ${wraps})
  else()
    list(TRANSFORM wraps REPLACE ".+" "__real_\\0=\\0")
    target_compile_definitions(${program} PRIVATE NO_WRAPS ${wraps})
    file(STRINGS ${source} marks REGEX "skip_without_wraps")
    if(wraps AND NOT marks)
      target_compile_definitions(${program} PRIVATE LACKS_ITS_WRAPS)
    endif()
  endif()

  if(name STREQUAL "posix_kqueue" AND uses_stand_in)
    target_include_directories(${program} PRIVATE ${GYRE_KQUEUE_EMULATOR})
  endif()

  add_test(NAME ${name} COMMAND ${program})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120 LABELS cmocka SKIP_RETURN_CODE 77)
  add_dependencies(cmocka_tests ${program})
endforeach()

if(WIN32)
  add_subdirectory(examples)
  return()
endif()

# Makes the current directory one Linux program, which `scripts/test NAME` builds and runs.
function(gyre_add_suite_program name)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    file(GLOB sources CONFIGURE_DEPENDS *.c)
    add_executable(${name} EXCLUDE_FROM_ALL ${sources})
    gyre_configure_target(${name})
    target_compile_options(${name} PRIVATE -Wno-unused-parameter)
    target_include_directories(${name} PRIVATE .. ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(${name} PRIVATE gyre_static)
  endif()
endfunction()

# Suites that are more than one program bring their own CMakeLists.txt.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()
