! Multigrid V-cycles for -u'' = 2 on 0 to 1, whose solution x (1 - x) the grid holds exactly.
!
!   gfortran $(rtrace flags --fortran) multigrid.f90
program multigrid
  use, intrinsic :: iso_fortran_env, only: dp => real64
  use rtrace
  implicit none
  integer, parameter :: cells = 16, cycles = 12
  real(dp) :: u(0:cells), load(0:cells), exact(0:cells), error
  character(len=32) :: title = 'solve'
  integer :: i

  exact = [(real(i * (cells - i), dp) / cells**2, i = 0, cells)]
  load = 2.0_dp / cells**2
  u = 0
  call rtrace_enter(title)
  call rtrace_attribute('cells', cells)
  call rtrace_timer_start(RTRACE_CPU, 0)
  do i = 1, cycles
    call v_cycle(u, load, 0)
    error = maxval(abs(u - exact))
    call rtrace_counter('error', error)
  end do
  call rtrace_timer_stop(RTRACE_CPU, 0)
  call rtrace_leave('solve')

  print '(a, es8.1)', 'error: ', error
  print '(a, 2es9.2)', 'seconds of processor and wall time: ', rtrace_timer_elapsed(RTRACE_CPU, 0), rtrace_last_time('solve')
  if (error > 1e-9_dp) error stop 'it did not converge'

contains

  subroutine smooth(v, f)
    real(dp), intent(inout) :: v(0:)
    real(dp), intent(in) :: f(0:)
    integer :: j
    call rtrace_enter('smooth')
    do j = 1, size(v) - 2
      v(j) = (v(j - 1) + v(j + 1) + f(j)) / 2
    end do
    call rtrace_leave('smooth')
  end subroutine

  recursive subroutine v_cycle(v, f, level)
    real(dp), intent(inout) :: v(0:)
    real(dp), intent(in) :: f(0:)
    integer, intent(in) :: level
    real(dp) :: r(0:size(v) - 1), coarse(0:size(v) / 2), coarse_load(0:size(v) / 2)
    integer :: n
    n = size(v) - 1
    call rtrace_enter('level', level)
    call smooth(v, f)
    if (n > 2) then
      r = 0
      r(1:n - 1) = f(1:n - 1) + v(0:n - 2) - 2 * v(1:n - 1) + v(2:n)
      coarse = 0
      coarse_load = 0
      coarse_load(1:n / 2 - 1) = r(1:n - 3:2) + 2 * r(2:n - 2:2) + r(3:n - 1:2)
      call v_cycle(coarse, coarse_load, level + 1)
      v(0:n:2) = v(0:n:2) + coarse
      v(1:n - 1:2) = v(1:n - 1:2) + (coarse(0:n / 2 - 1) + coarse(1:n / 2)) / 2
      call smooth(v, f)
    end if
    call rtrace_leave('level', level)
  end subroutine

end program
