! The same kinds of calls as every_call.c, with the same ledger, through the binding that BINDING names:
! 77 for mpif.h, 90 for the mpi module and 8 for mpi_f08.
#if BINDING == 8
#define HANDLE(kind) type(kind)
#define STATUS_OF(name) type(MPI_Status) :: name
#define STATUSES_OF(name) type(MPI_Status) :: name(8)
#else
#define HANDLE(kind) integer
#define STATUS_OF(name) integer :: name(MPI_STATUS_SIZE)
#define STATUSES_OF(name) integer :: name(MPI_STATUS_SIZE, 8)
#endif
#define DO(name) write (ledger, '(2a)') 'call ', "name"; call name

program every_call
#if BINDING == 8
   use mpi_f08
#elif BINDING == 90
   use mpi
#endif
   implicit none
#if BINDING == 77
   include 'mpif.h'
#endif
   integer :: ledger, rank, next, previous, e, turn, which, done, indices(8), mine, at_root
   integer :: counts(4) = [1, 2, 3, 4], places(4) = [0, 10, 20, 30]
   integer, asynchronous :: out(100) = 0, in(400), exposed(100)
   logical :: flag
   HANDLE(MPI_Request) :: requests(8), request
   HANDLE(MPI_Comm) :: world, half
   HANDLE(MPI_Message) :: message
   HANDLE(MPI_Win) :: window
   HANDLE(MPI_File) :: file
   STATUS_OF(status)
   STATUSES_OF(statuses)

   call MPI_Init(e)
   world = MPI_COMM_WORLD
   call MPI_Comm_rank(world, rank, e)
   next = mod(rank + 1, 4)
   previous = mod(rank + 3, 4)
   open (newunit=ledger, file='../ledger.'//achar(48 + rank))
   write (ledger, '(a)') 'call MPI_Init', 'collective MPI_Init -1 0 0', 'call MPI_Finalize'
   call point_to_point
   call probes
   call collectives
   call the_rest
   call MPI_Finalize(e)

contains

   subroutine passed(to, from, tag, count)
      integer, intent(in) :: to, from, tag, count
      write (ledger, '(a,3(1x,i0))') 'send', to, tag, 4*count
      write (ledger, '(a,3(1x,i0))') 'receive', from, tag, 4*count
   end subroutine

   subroutine took_part(name, root, gives, gets)
      character(*), intent(in) :: name
      integer, intent(in) :: root, gives, gets
      write (ledger, '(2a,3(1x,i0))') 'collective ', name, root, 4*gives, 4*gets
   end subroutine

   subroutine post(tag)
      integer, intent(in) :: tag
      DO(MPI_Irecv)(in(1:100), 100, MPI_INTEGER, MPI_ANY_SOURCE, tag, world, requests(1), e)
      DO(MPI_Irecv)(in(101:200), 100, MPI_INTEGER, previous, tag, world, requests(2), e)
      DO(MPI_Isend)(out, 1, MPI_INTEGER, next, tag, world, requests(3), e)
      DO(MPI_Issend)(out, 2, MPI_INTEGER, next, tag, world, requests(4), e)
      call passed(next, previous, tag, 1)
      call passed(next, previous, tag, 2)
   end subroutine

   subroutine point_to_point
      call post(1)
      DO(MPI_Waitall)(4, requests, MPI_STATUSES_IGNORE, e)
      DO(MPI_Waitall)(0, requests, statuses, e)
      call post(2)
      do turn = 4, 1, -1
         DO(MPI_Wait)(requests(turn), MPI_STATUS_IGNORE, e)
      end do
      call post(3)
      do turn = 1, 4
         DO(MPI_Waitany)(4, requests, which, status, e)
      end do
      call post(4)
      turn = 0
      do while (turn < 4)
         DO(MPI_Testsome)(4, requests, done, indices, statuses, e)
         turn = turn + done
      end do
      DO(MPI_Recv_init)(in, 100, MPI_INTEGER, previous, MPI_ANY_TAG, world, requests(1), e)
      DO(MPI_Send_init)(out, 3, MPI_DOUBLE_PRECISION, next, 5, world, requests(2), e)
      do turn = 1, 3
         DO(MPI_Startall)(2, requests, e)
         flag = .false.
         do while (.not. flag)
            DO(MPI_Testall)(2, requests, flag, statuses, e)
         end do
         call passed(next, previous, 5, 6)
      end do
      DO(MPI_Request_free)(requests(1), e)
      DO(MPI_Request_free)(requests(2), e)
      DO(MPI_Send)(out, 1, MPI_INTEGER, MPI_PROC_NULL, 6, world, e)
      DO(MPI_Irecv)(in, 100, MPI_INTEGER, previous, 99, world, request, e)
      DO(MPI_Cancel)(request, e)
      DO(MPI_Wait)(request, status, e)
   end subroutine

   subroutine probes
      DO(MPI_Isend)(out, 7, MPI_INTEGER, next, 7, world, requests(1), e)
      DO(MPI_Isend)(out, 8, MPI_INTEGER, next, 7, world, requests(2), e)
      DO(MPI_Mprobe)(previous, 7, world, message, status, e)
      flag = .false.
      do while (.not. flag)
         DO(MPI_Iprobe)(MPI_ANY_SOURCE, 7, world, flag, status, e)
      end do
      DO(MPI_Recv)(in, 100, MPI_INTEGER, previous, 7, world, MPI_STATUS_IGNORE, e)
      DO(MPI_Mrecv)(in, 100, MPI_INTEGER, message, status, e)
      DO(MPI_Waitall)(2, requests, statuses, e)
      call passed(next, previous, 7, 7)
      call passed(next, previous, 7, 8)
   end subroutine

   subroutine collectives
      mine = rank + 1
      at_root = merge(1, 0, rank == 2)
      DO(MPI_Bcast)(out, 5, MPI_INTEGER, 2, world, e)
      call took_part('MPI_Bcast', 2, 5*at_root, 5 - 5*at_root)
      DO(MPI_Allgather)(MPI_IN_PLACE, 77, MPI_DATATYPE_NULL, in, 2, MPI_INTEGER, world, e)
      call took_part('MPI_Allgather', -1, 2, 8)
      DO(MPI_Scatterv)(out, counts, places, MPI_INTEGER, in, mine, MPI_INTEGER, 2, world, e)
      call took_part('MPI_Scatterv', 2, 10*at_root, mine)
      DO(MPI_Ialltoall)(out, 3, MPI_INTEGER, in, 3, MPI_INTEGER, world, request, e)
      DO(MPI_Wait)(request, status, e)
      call took_part('MPI_Ialltoall', -1, 12, 12)
      DO(MPI_Allreduce)(out, in, 4, MPI_INTEGER, MPI_SUM, world, e)
      call took_part('MPI_Allreduce', -1, 4, 4)
      DO(MPI_Barrier)(world, e)
      call took_part('MPI_Barrier', -1, 0, 0)
   end subroutine

   subroutine the_rest
      DO(MPI_Comm_split)(world, mod(rank, 2), -rank, half, e)
      call took_part('MPI_Comm_split', -1, 0, 0)
      DO(MPI_Sendrecv)(out, 9, MPI_INTEGER, rank/2, 8, in, 100, MPI_INTEGER, rank/2, 8, half, status, e)
      call passed(ieor(rank, 2), ieor(rank, 2), 8, 9)
      DO(MPI_Comm_free)(half, e)

      DO(MPI_Win_create)(exposed, 400_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, world, window, e)
      DO(MPI_Win_fence)(0, window, e)
      DO(MPI_Put)(out, 3, MPI_INTEGER, next, 0_MPI_ADDRESS_KIND, 3, MPI_INTEGER, window, e)
      DO(MPI_Win_fence)(0, window, e)
      DO(MPI_Win_free)(window, e)

      DO(MPI_File_open)(world, '../data', MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, file, e)
      DO(MPI_File_write_at_all)(file, 40_MPI_OFFSET_KIND*rank, out, 10, MPI_INTEGER, status, e)
      DO(MPI_File_close)(file, e)
      write (ledger, '(a)') 'transfer MPI_Put 12', 'transfer MPI_File_write_at_all 40'
   end subroutine
end program
