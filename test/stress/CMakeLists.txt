gyre_add_suite_program(stress)
if(TARGET stress)
  target_link_options(stress PRIVATE LINKER:--wrap=uv_available_parallelism)
endif()
