! Writes and reads files through Fortran's units, with each kind of access.
program units
  implicit none
  integer :: unit, record
  real(8) :: field(20000)
  field = 1
  open (newunit=unit, file='formatted')
  do record = 1, 5000
    write (unit, '(i8, f10.3)') record, field(record)
  end do
  rewind (unit)
  read (unit, *) record
  close (unit)

  open (newunit=unit, file='unformatted', form='unformatted')
  write (unit) field
  rewind (unit)
  read (unit) field
  close (unit)

  open (newunit=unit, file='direct', access='direct', recl=800, form='unformatted')
  do record = 30, 1, -1
    write (unit, rec=record) field(1:100)
  end do
  close (unit)
end program
