! The calls of the Fortran module that the sample does not make.
program module
  use, intrinsic :: iso_fortran_env
  use rtrace
  implicit none
  logical :: was
  integer :: status

  call rtrace_thread_name('driver  ')
  call rtrace_enter('placed', file='module.F90', line=__LINE__)
  call rtrace_attribute('a', 1_int32)
  call rtrace_attribute('b', 2_int64**40)
  call rtrace_attribute('c', 0.5_real32)
  call rtrace_attribute('d', 0.25_real64)
  call rtrace_attribute('e ', 'text  ')
  call rtrace_counter('f', 3)
  call rtrace_counter('g', 4_int64)
  call rtrace_counter('h', 1.5)
  call rtrace_mark('')
  call rtrace_pause()
  print '(l1)', rtrace_is_recording()
  call rtrace_mark('unseen')
  call rtrace_resume(was)
  call rtrace_leave('placed')
  call rtrace_flush()
  call rtrace_timer_clear(RTRACE_WALL, RTRACE_TIMERS, status)
  print '(4l1, 1x, i0, 1x, a)', was, rtrace_is_recording(), rtrace_mode() == RTRACE_MODE_TRACE, &
    min(rtrace_wall_time(), rtrace_cpu_time()) > 0, status, '[' // rtrace_prefix() // ']'
end program
