! Each kind of procedure, among them two internal ones of one name. `from_c` is in C.
module ocean
  implicit none
  interface
    module subroutine tide(level)
      integer, intent(inout) :: level
    end subroutine
  end interface
contains
  subroutine swell(level)
    integer, intent(inout) :: level
    call rise()
    call rise()
  contains
    subroutine rise()
      level = level + 1
    end subroutine
  end subroutine
end module

submodule (ocean) moon
  implicit none
contains
  module procedure tide
    call pull(level)
  end procedure

  subroutine pull(level)
    integer, intent(inout) :: level
    level = level + 1
  end subroutine
end submodule

subroutine flood(level)
  implicit none
  integer, intent(inout) :: level
  call rise()
  call settle()
contains
  subroutine rise()
    level = level + 2
  end subroutine
  subroutine settle()
    level = level - 1
  end subroutine
end subroutine

program coast
  use ocean
  implicit none
  external :: flood, from_c
  integer :: level
  level = 0
  call swell(level)
  call tide(level)
  call flood(level)
  call from_c()
  print *, level
end program
