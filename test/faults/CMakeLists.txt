# The fault injector, which `scripts/test faults` builds and runs. It needs glibc and GNU ld.
if(NOT gyre_system STREQUAL "linux")
  return()
endif()

file(GLOB wrapper_sources CONFIGURE_DEPENDS calls/*.c)
add_library(fault_wrappers STATIC EXCLUDE_FROM_ALL ${wrapper_sources})

# The library is linked with itself first, so that --wrap applies only to its calls.
add_custom_command(OUTPUT wrapped_gyre.o VERBATIM
  DEPENDS gyre_static fault_wrappers wrap.sh
  COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/wrap.sh
    $<TARGET_FILE:gyre_static> $<TARGET_FILE:fault_wrappers> wrapped_gyre.o)

file(GLOB sources CONFIGURE_DEPENDS *.c scenarios/*.c)
add_executable(faults EXCLUDE_FROM_ALL ${sources} wrapped_gyre.o)
target_link_libraries(faults PRIVATE fault_wrappers Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(faults PRIVATE -no-pie) # Run-time addresses then match the executable's.

foreach(target faults fault_wrappers)
  gyre_configure_target(${target})
  target_compile_options(${target} PRIVATE -Wno-unused-parameter)
  target_include_directories(${target} PRIVATE
    .. ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
endforeach()
