! rtrace for Fortran 2008. Module files differ between compilers, so compile this with the program:
!
!   gfortran $(rtrace flags --fortran) app.f90
!
! Names are ordinary strings, and their trailing blanks do not count. rtrace.h describes each call.
module rtrace
  use, intrinsic :: iso_c_binding
  implicit none
  private

  public :: rtrace_enter, rtrace_leave, rtrace_mark, rtrace_counter, rtrace_attribute, rtrace_last_time
  public :: rtrace_thread_name, rtrace_flush, rtrace_pause, rtrace_resume
  public :: rtrace_is_recording, rtrace_mode, rtrace_prefix
  public :: rtrace_timer_clear, rtrace_timer_start, rtrace_timer_stop, rtrace_timer_elapsed
  public :: rtrace_wall_time, rtrace_cpu_time

  integer, parameter, public :: RTRACE_WALL = 0, RTRACE_CPU = 1, RTRACE_TIMERS = 64
  integer, parameter, public :: RTRACE_MODE_OFF = 0, RTRACE_MODE_TRACE = 1, RTRACE_MODE_TIME = 2, RTRACE_MODE_BOTH = 3

  abstract interface
    subroutine takes_id(id) bind(c)
      import
      integer(c_int), value :: id
    end subroutine
    integer(c_int) function gives_int() bind(c)
      import
    end function
    real(c_double) function gives_seconds() bind(c)
      import
    end function
    integer(c_int) function acts_on_timer(clock, index) bind(c)
      import
      integer(c_int), value :: clock, index
    end function
  end interface

  procedure(takes_id), bind(c, name='rtrace_enter_id_') :: c_enter
  procedure(takes_id), bind(c, name='rtrace_leave_id_') :: c_leave
  procedure(takes_id), bind(c, name='rtrace_mark_id_') :: c_mark
  procedure(gives_int), bind(c, name='rtrace_pause') :: c_pause
  procedure(gives_int), bind(c, name='rtrace_resume') :: c_resume
  procedure(gives_int), bind(c, name='rtrace_is_recording') :: c_is_recording
  procedure(acts_on_timer), bind(c, name='rtrace_timer_clear') :: c_timer_clear
  procedure(acts_on_timer), bind(c, name='rtrace_timer_start') :: c_timer_start
  procedure(acts_on_timer), bind(c, name='rtrace_timer_stop') :: c_timer_stop
  procedure(gives_int), bind(c, name='rtrace_mode') :: c_mode
  procedure(gives_seconds), bind(c, name='rtrace_wall_time') :: c_wall_time
  procedure(gives_seconds), bind(c, name='rtrace_cpu_time') :: c_cpu_time

  interface
    integer(c_int) function c_define(name, name_len, file, file_len, line) bind(c, name='rtrace_define_counted_')
      import
      character(kind=c_char), intent(in) :: name(*), file(*)
      integer(c_size_t), value :: name_len, file_len
      integer(c_int), value :: line
    end function
    integer(c_int) function c_numbered(id, n) bind(c, name='rtrace_numbered_')
      import
      integer(c_int), value :: id
      integer(c_long_long), value :: n
    end function
    subroutine c_counter(id, value) bind(c, name='rtrace_counter_id_')
      import
      integer(c_int), value :: id
      real(c_double), value :: value
    end subroutine
    subroutine c_attribute_int(key, value) bind(c, name='rtrace_attribute_int')
      import
      character(kind=c_char), intent(in) :: key(*)
      integer(c_long_long), value :: value
    end subroutine
    subroutine c_attribute_double(key, value) bind(c, name='rtrace_attribute_double')
      import
      character(kind=c_char), intent(in) :: key(*)
      real(c_double), value :: value
    end subroutine
    subroutine c_attribute_text(key, value) bind(c, name='rtrace_attribute_text')
      import
      character(kind=c_char), intent(in) :: key(*), value(*)
    end subroutine
    real(c_double) function c_last_time(name) bind(c, name='rtrace_last_time')
      import
      character(kind=c_char), intent(in) :: name(*)
    end function
    subroutine c_thread_name(name) bind(c, name='rtrace_thread_name')
      import
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine rtrace_flush() bind(c, name='rtrace_flush')
    end subroutine
    type(c_ptr) function c_prefix() bind(c, name='rtrace_prefix')
      import
    end function
    integer(c_size_t) function c_strlen(text) bind(c, name='strlen')
      import
      type(c_ptr), value :: text
    end function
    real(c_double) function c_timer_elapsed(clock, index) bind(c, name='rtrace_timer_elapsed')
      import
      integer(c_int), value :: clock, index
    end function
  end interface

contains

  ! Every procedure is recursive so that no compiler makes its variables static: threads would share those.

  ! The id of the region name, or with n of name_n. A new region gets the file and the line.
  recursive integer(c_int) function id_of(name, n, file, line) result(id)
    character(*), intent(in) :: name
    class(*), intent(in), optional :: n
    integer, intent(in), optional :: line
    character(*), intent(in), optional :: file
    integer(c_int) :: at
    integer(c_long_long) :: number
    at = 0
    if (present(line)) at = int(line, c_int)
    if (present(file)) then
      id = c_define(name, len_trim(name, c_size_t), file, len_trim(file, c_size_t), at)
    else
      id = c_define(name, len_trim(name, c_size_t), name, 0_c_size_t, at)
    end if
    if (.not. present(n)) return
    if (is_whole(n, number)) id = c_numbered(id, number)
  end function

  ! With n, the region is name_n. With the preprocessor, pass file=__FILE__ and line=__LINE__.
  recursive subroutine rtrace_enter(name, n, file, line)
    character(*), intent(in) :: name
    class(*), intent(in), optional :: n
    integer, intent(in), optional :: line
    character(*), intent(in), optional :: file
    call c_enter(id_of(name, n, file, line))
  end subroutine

  recursive subroutine rtrace_leave(name, n)
    character(*), intent(in) :: name
    class(*), intent(in), optional :: n
    call c_leave(id_of(name, n))
  end subroutine

  recursive subroutine rtrace_mark(name)
    character(*), intent(in) :: name
    call c_mark(id_of(name))
  end subroutine

  ! Whether the value is an integer of any kind. If so, number gets it.
  ! Compiler flags can make any two kinds the same, which a generic or a single select would reject.
  recursive logical function is_whole(value, number) result(found)
    class(*), intent(in) :: value
    integer(c_long_long), intent(out) :: number
    found = .false.
    number = 0
    select type (value)
    type is (integer(c_int8_t))
      number = int(value, c_long_long)
      found = .true.
    end select
    select type (value)
    type is (integer(c_int16_t))
      number = int(value, c_long_long)
      found = .true.
    end select
    select type (value)
    type is (integer(c_int32_t))
      number = int(value, c_long_long)
      found = .true.
    end select
    select type (value)
    type is (integer(c_int64_t))
      number = int(value, c_long_long)
      found = .true.
    end select
  end function

  ! A value of any kind as a double. Anything but a number gives NaN.
  recursive real(c_double) function real_of(value) result(number)
    class(*), intent(in) :: value
    integer(c_long_long) :: whole
    number = transfer(-1_c_int64_t, number)
    if (is_whole(value, whole)) number = real(whole, c_double)
    select type (value)
    type is (real(c_float))
      number = real(value, c_double)
    end select
    select type (value)
    type is (real(c_double))
      number = real(value, c_double)
    end select
    select type (value)
    type is (double precision)
      number = real(value, c_double)
    end select
  end function

  recursive subroutine rtrace_counter(name, value)
    character(*), intent(in) :: name
    class(*), intent(in) :: value
    call c_counter(id_of(name), real_of(value))
  end subroutine

  recursive subroutine rtrace_attribute(key, value)
    character(*), intent(in) :: key
    class(*), intent(in) :: value
    integer(c_long_long) :: whole
    select type (value)
    type is (character(*))
      call c_attribute_text(trim(key) // c_null_char, trim(value) // c_null_char)
    class default
      if (is_whole(value, whole)) then
        call c_attribute_int(trim(key) // c_null_char, whole)
      else
        call c_attribute_double(trim(key) // c_null_char, real_of(value))
      end if
    end select
  end subroutine

  recursive real(c_double) function rtrace_last_time(name) result(seconds)
    character(*), intent(in) :: name
    seconds = c_last_time(trim(name) // c_null_char)
  end function

  recursive subroutine rtrace_thread_name(name)
    character(*), intent(in) :: name
    call c_thread_name(trim(name) // c_null_char)
  end subroutine

  recursive subroutine rtrace_pause(was_paused)
    logical, intent(out), optional :: was_paused
    integer(c_int) :: was
    was = c_pause()
    if (present(was_paused)) was_paused = was /= 0
  end subroutine

  recursive subroutine rtrace_resume(was_paused)
    logical, intent(out), optional :: was_paused
    integer(c_int) :: was
    was = c_resume()
    if (present(was_paused)) was_paused = was /= 0
  end subroutine

  recursive logical function rtrace_is_recording() result(recording)
    recording = c_is_recording() /= 0
  end function

  recursive integer function rtrace_mode() result(mode)
    mode = c_mode()
  end function

  recursive function rtrace_prefix() result(prefix)
    character(:), allocatable :: prefix
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(c_prefix(), letters, [c_strlen(c_prefix())])
    prefix = repeat(' ', size(letters))
    if (size(letters) > 0) prefix = transfer(letters, prefix)
  end function

  ! The status of a timer's procedure is 0, or -1 for a bad clock or index.
  recursive subroutine rtrace_timer_clear(clock, index, status)
    integer, intent(in) :: clock, index
    integer, intent(out), optional :: status
    call report(c_timer_clear(int(clock, c_int), int(index, c_int)), status)
  end subroutine

  recursive subroutine rtrace_timer_start(clock, index, status)
    integer, intent(in) :: clock, index
    integer, intent(out), optional :: status
    call report(c_timer_start(int(clock, c_int), int(index, c_int)), status)
  end subroutine

  recursive subroutine rtrace_timer_stop(clock, index, status)
    integer, intent(in) :: clock, index
    integer, intent(out), optional :: status
    call report(c_timer_stop(int(clock, c_int), int(index, c_int)), status)
  end subroutine

  ! Passes the outcome of a C function on to an optional status.
  recursive subroutine report(outcome, status)
    integer(c_int), intent(in) :: outcome
    integer, intent(out), optional :: status
    if (present(status)) status = outcome
  end subroutine

  recursive real(c_double) function rtrace_timer_elapsed(clock, index) result(seconds)
    integer, intent(in) :: clock, index
    seconds = c_timer_elapsed(int(clock, c_int), int(index, c_int))
  end function

  recursive real(c_double) function rtrace_wall_time() result(seconds)
    seconds = c_wall_time()
  end function

  recursive real(c_double) function rtrace_cpu_time() result(seconds)
    seconds = c_cpu_time()
  end function

end module
