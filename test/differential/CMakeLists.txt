# The program that `scripts/test differential` runs on two libraries. Linux only.
if(NOT gyre_system STREQUAL "linux")
  return()
endif()
add_executable(differential_trace EXCLUDE_FROM_ALL handles.c kernel.c streams.c trace.c wakeups.c)
gyre_configure_target(differential_trace)
target_include_directories(differential_trace PRIVATE .. ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(differential_trace PRIVATE gyre_dropin ${CMAKE_DL_LIBS})
# No search path of its own, so that LD_LIBRARY_PATH picks the library.
set_target_properties(differential_trace PROPERTIES SKIP_BUILD_RPATH ON ENABLE_EXPORTS ON)
