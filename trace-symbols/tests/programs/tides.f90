! A module's procedures, one of them inlined, beside an external procedure.
module ocean
  implicit none
  private
  public :: tide
contains
  real function swell(height)
    real, intent(in) :: height
    swell = sin(height) * 3.0
  end function

  subroutine tide(heights)
    real, intent(inout) :: heights(:)
    integer :: i
    do i = 1, size(heights)
      heights(i) = swell(heights(i))
    end do
  end subroutine
end module

subroutine report(height)
  real, intent(in) :: height
  print *, height
end subroutine

program tides
  use ocean
  real :: heights(100)
  call random_number(heights)
  call tide(heights)
  call report(sum(heights))
end program
