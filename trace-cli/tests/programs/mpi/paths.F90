! Calls MPI along two call paths, 30 and 20 times. BINDING is 77, 90 or 8.
module steps
#if BINDING == 8
  use mpi_f08
#elif BINDING == 90
  use mpi
#endif
  implicit none
#if BINDING == 77
  include 'mpif.h'
#endif
contains
  subroutine leaf()
    integer :: error
    call MPI_Barrier(MPI_COMM_SELF, error)
  end subroutine

  subroutine left()
    call leaf()
  end subroutine

  ! Its automatic array moves the stack pointer by another amount each time.
  subroutine right(length)
    integer, intent(in) :: length
    integer, volatile :: array(length)
    array = 0
    call leaf()
  end subroutine
end module

program paths
  use steps
  implicit none
  integer :: error, turn
  call MPI_Init(error)
  do turn = 1, 30
    call left()
    if (turn <= 20) call right(100 * turn)
  end do
  call MPI_Finalize(error)
end program
