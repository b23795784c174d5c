# A program that is built with ThreadSanitizer, against each uninstrumented library.
if(GYRE_SANITIZE OR CMAKE_CROSSCOMPILING OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()
if(uses_stand_in)
  gyre_skip_test(tsan_client "the kqueue emulator closes descriptors without libc, unseen by TSan")
  return()
endif()
include(CheckLinkerFlag)
check_linker_flag(C -fsanitize=thread GYRE_HAS_TSAN_RUNTIME)
if(NOT GYRE_HAS_TSAN_RUNTIME)
  gyre_skip_test(tsan_client "the compiler has no ThreadSanitizer runtime")
  return()
endif()

add_library(tsan_client_objects OBJECT tsan_client.c)
gyre_configure_target(tsan_client_objects)
target_compile_options(tsan_client_objects PRIVATE -fsanitize=thread -g -Wno-unused-parameter)
target_include_directories(tsan_client_objects PRIVATE
  .. ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)

foreach(library gyre gyre_dropin gyre_static)
  set(program tsan_client_${library})
  add_executable(${program} $<TARGET_OBJECTS:tsan_client_objects>)
  target_link_libraries(${program} PRIVATE ${library})
  target_link_options(${program} PRIVATE -fsanitize=thread)
  add_test(NAME ${program} COMMAND ${program})
  add_test(NAME ${program}_control COMMAND ${program} data_race)
  set_tests_properties(${program} ${program}_control PROPERTIES
    TIMEOUT 120 ENVIRONMENT TSAN_OPTIONS=halt_on_error=1)
  set_tests_properties(${program}_control PROPERTIES
    PASS_REGULAR_EXPRESSION "ThreadSanitizer: data race.*racy_value")
endforeach()
