! What buffered.c does, with no output.
program buffered
  use mpi
  implicit none
  integer, parameter :: bytes = 200000, rounds = 4, together = 12
  character, save :: data(bytes), buffer(rounds * (1 + together) * bytes * 2)
  integer :: rank, error, i

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  if (rank == 0) then
    call MPI_Buffer_attach(buffer, size(buffer), error)
    call send_rounds(1)
    call send_rounds(together)
  end if
  call MPI_Barrier(MPI_COMM_WORLD, error)
  if (rank == 1) then
    do i = 1, rounds * (1 + together)
      call MPI_Recv(data, bytes, MPI_CHARACTER, 0, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    end do
  end if
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)

contains

  subroutine send_rounds(count)
    integer, intent(in) :: count
    integer :: requests(count), round, i
    do i = 1, count
      call MPI_Bsend_init(data, bytes, MPI_CHARACTER, 1, i, MPI_COMM_WORLD, requests(i), error)
    end do
    do round = 1, rounds
      if (count == 1) then
        call MPI_Start(requests(1), error)
      else
        call MPI_Startall(count, requests, error)
      end if
      call MPI_Waitall(count, requests, MPI_STATUSES_IGNORE, error)
    end do
    do i = 1, count
      call MPI_Request_free(requests(i), error)
    end do
  end subroutine
end program
