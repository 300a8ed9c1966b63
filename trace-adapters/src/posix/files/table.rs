//! The wrapped functions, and what each does with which of its arguments.

use trace_core::Role;

use crate::posix::span::CallName;

pub static READ: CallName = CallName::new("read", Role::Read);
pub static READV: CallName = CallName::new("readv", Role::Read);
pub static PREAD: CallName = CallName::new("pread", Role::Read);
pub static PREADV: CallName = CallName::new("preadv", Role::Read);
pub static WRITE: CallName = CallName::new("write", Role::Write);
pub static WRITEV: CallName = CallName::new("writev", Role::Write);
pub static PWRITE: CallName = CallName::new("pwrite", Role::Write);
pub static PWRITEV: CallName = CallName::new("pwritev", Role::Write);
pub static STDIO_READ: CallName = CallName::new("read (stdio)", Role::Read);
pub static STDIO_WRITE: CallName = CallName::new("write (stdio)", Role::Write);
pub static COPY_IN: CallName = CallName::new("read (copy)", Role::Read);
pub static COPY_OUT: CallName = CallName::new("write (copy)", Role::Write);
pub static AIO_READ: CallName = CallName::new("aio_read", Role::Read);
pub static AIO_WRITE: CallName = CallName::new("aio_write", Role::Write);
pub static OPEN: CallName = CallName::new("open", Role::FileMetadata);
pub static CLOSE: CallName = CallName::new("close", Role::FileMetadata);
pub static SEEK: CallName = CallName::new("lseek", Role::FileMetadata);
pub static FSYNC: CallName = CallName::new("fsync", Role::FileMetadata);
pub static FDATASYNC: CallName = CallName::new("fdatasync", Role::FileMetadata);
pub static STAT: CallName = CallName::new("stat", Role::FileMetadata);
pub static TRUNCATE: CallName = CallName::new("truncate", Role::FileMetadata);
pub static ALLOCATE: CallName = CallName::new("fallocate", Role::FileMetadata);
pub static UNLINK: CallName = CallName::new("unlink", Role::FileMetadata);
pub static RENAME: CallName = CallName::new("rename", Role::FileMetadata);
pub static MKDIR: CallName = CallName::new("mkdir", Role::FileMetadata);

/// One wrapped function. Its 64-bit and fortified forms have the same name in a trace.
pub struct Call {
    pub symbol: &'static str,
    pub name: &'static CallName,
    pub action: Action,
}

impl Call {
    pub const fn new(symbol: &'static str, name: &'static CallName, action: Action) -> Self {
        Self { symbol, name, action }
    }
}

/// What a function's first argument is.
#[derive(Clone, Copy)]
pub enum Handle {
    Descriptor,
    /// A `FILE`.
    Stream,
}

/// The indexes of the arguments that make up a path.
#[derive(Clone, Copy)]
pub struct PathArguments {
    /// The descriptor of the folder that a relative path starts in.
    pub folder: Option<usize>,
    pub path: usize,
}

/// What a call makes out of date.
#[derive(Clone, Copy)]
pub enum Forgotten {
    SecondArgument,
    /// Every descriptor from the first argument on. Those that stay open are looked up again.
    FromFirstArgument,
    /// The descriptor of the `DIR` that is the first argument.
    OfDirectory,
    WorkingDirectory,
}

/// What a function does. A number is the index of an argument.
#[derive(Clone, Copy)]
pub enum Action {
    /// Reads or writes, and returns the number of bytes. The fourth argument of a positioned call is its offset.
    Access {
        handle: Handle,
        is_positioned: bool,
    },
    /// Moves bytes between two descriptors, and returns their number.
    Copy {
        from: usize,
        to: usize,
    },
    /// Returns the number of bytes that an `aiocb` has moved.
    AsyncResult,
    /// Returns a new descriptor.
    Open(PathArguments),
    /// Returns a `FILE` for the path that is its first argument.
    OpenStream,
    Close(Handle),
    /// Returns the new position.
    Seek(Handle),
    Sync,
    OnDescriptor(usize),
    OnPath(PathArguments),
    /// Is not counted, and changes what a descriptor or a relative path means.
    Forget(Forgotten),
    /// Makes any system call, which may close a descriptor.
    RawCall,
}

const ACCESS: Action = Action::Access { handle: Handle::Descriptor, is_positioned: false };
const POSITIONED: Action = Action::Access { handle: Handle::Descriptor, is_positioned: true };
const IN_CWD: PathArguments = PathArguments { folder: None, path: 0 };
const IN_FOLDER: PathArguments = PathArguments { folder: Some(0), path: 1 };

/// A descriptor that no call here has opened, as after `dup` or in a child, is looked up when it is first used.
pub static CALLS: &[Call] = &[
    Call::new("read", &READ, ACCESS),
    Call::new("__read_chk", &READ, ACCESS),
    Call::new("readv", &READV, ACCESS),
    Call::new("pread", &PREAD, POSITIONED),
    Call::new("pread64", &PREAD, POSITIONED),
    Call::new("__pread_chk", &PREAD, POSITIONED),
    Call::new("__pread64_chk", &PREAD, POSITIONED),
    Call::new("preadv", &PREADV, POSITIONED),
    Call::new("preadv64", &PREADV, POSITIONED),
    Call::new("preadv2", &PREADV, POSITIONED),
    Call::new("preadv64v2", &PREADV, POSITIONED),
    Call::new("write", &WRITE, ACCESS),
    Call::new("writev", &WRITEV, ACCESS),
    Call::new("pwrite", &PWRITE, POSITIONED),
    Call::new("pwrite64", &PWRITE, POSITIONED),
    Call::new("pwritev", &PWRITEV, POSITIONED),
    Call::new("pwritev64", &PWRITEV, POSITIONED),
    Call::new("pwritev2", &PWRITEV, POSITIONED),
    Call::new("pwritev64v2", &PWRITEV, POSITIONED),
    Call::new("sendfile", &COPY_OUT, Action::Copy { from: 1, to: 0 }),
    Call::new("sendfile64", &COPY_OUT, Action::Copy { from: 1, to: 0 }),
    Call::new("copy_file_range", &COPY_OUT, Action::Copy { from: 0, to: 2 }),
    Call::new("splice", &COPY_OUT, Action::Copy { from: 0, to: 2 }),
    Call::new("aio_return", &AIO_READ, Action::AsyncResult),
    Call::new("aio_return64", &AIO_READ, Action::AsyncResult),
    Call::new("open", &OPEN, Action::Open(IN_CWD)),
    Call::new("open64", &OPEN, Action::Open(IN_CWD)),
    Call::new("__open_2", &OPEN, Action::Open(IN_CWD)),
    Call::new("__open64_2", &OPEN, Action::Open(IN_CWD)),
    Call::new("creat", &OPEN, Action::Open(IN_CWD)),
    Call::new("creat64", &OPEN, Action::Open(IN_CWD)),
    Call::new("mkstemp", &OPEN, Action::Open(IN_CWD)),
    Call::new("mkstemp64", &OPEN, Action::Open(IN_CWD)),
    Call::new("mkostemp", &OPEN, Action::Open(IN_CWD)),
    Call::new("mkostemp64", &OPEN, Action::Open(IN_CWD)),
    Call::new("mkstemps", &OPEN, Action::Open(IN_CWD)),
    Call::new("mkostemps", &OPEN, Action::Open(IN_CWD)),
    Call::new("openat", &OPEN, Action::Open(IN_FOLDER)),
    Call::new("openat64", &OPEN, Action::Open(IN_FOLDER)),
    Call::new("__openat_2", &OPEN, Action::Open(IN_FOLDER)),
    Call::new("__openat64_2", &OPEN, Action::Open(IN_FOLDER)),
    Call::new("fopen", &OPEN, Action::OpenStream),
    Call::new("fopen64", &OPEN, Action::OpenStream),
    Call::new("freopen", &OPEN, Action::OpenStream),
    Call::new("freopen64", &OPEN, Action::OpenStream),
    Call::new("close", &CLOSE, Action::Close(Handle::Descriptor)),
    Call::new("lseek", &SEEK, Action::Seek(Handle::Descriptor)),
    Call::new("lseek64", &SEEK, Action::Seek(Handle::Descriptor)),
    Call::new("fsync", &FSYNC, Action::Sync),
    Call::new("fdatasync", &FDATASYNC, Action::Sync),
    Call::new("sync_file_range", &FSYNC, Action::Sync),
    Call::new("fstat", &STAT, Action::OnDescriptor(0)),
    Call::new("fstat64", &STAT, Action::OnDescriptor(0)),
    Call::new("__fxstat", &STAT, Action::OnDescriptor(1)),
    Call::new("__fxstat64", &STAT, Action::OnDescriptor(1)),
    Call::new("ftruncate", &TRUNCATE, Action::OnDescriptor(0)),
    Call::new("ftruncate64", &TRUNCATE, Action::OnDescriptor(0)),
    Call::new("fallocate", &ALLOCATE, Action::OnDescriptor(0)),
    Call::new("fallocate64", &ALLOCATE, Action::OnDescriptor(0)),
    Call::new("posix_fallocate", &ALLOCATE, Action::OnDescriptor(0)),
    Call::new("posix_fallocate64", &ALLOCATE, Action::OnDescriptor(0)),
    Call::new("stat", &STAT, Action::OnPath(IN_CWD)),
    Call::new("stat64", &STAT, Action::OnPath(IN_CWD)),
    Call::new("lstat", &STAT, Action::OnPath(IN_CWD)),
    Call::new("lstat64", &STAT, Action::OnPath(IN_CWD)),
    Call::new("access", &STAT, Action::OnPath(IN_CWD)),
    Call::new("__xstat", &STAT, Action::OnPath(PathArguments { folder: None, path: 1 })),
    Call::new("__xstat64", &STAT, Action::OnPath(PathArguments { folder: None, path: 1 })),
    Call::new("__lxstat", &STAT, Action::OnPath(PathArguments { folder: None, path: 1 })),
    Call::new("__lxstat64", &STAT, Action::OnPath(PathArguments { folder: None, path: 1 })),
    Call::new("fstatat", &STAT, Action::OnPath(IN_FOLDER)),
    Call::new("fstatat64", &STAT, Action::OnPath(IN_FOLDER)),
    Call::new("statx", &STAT, Action::OnPath(IN_FOLDER)),
    Call::new("faccessat", &STAT, Action::OnPath(IN_FOLDER)),
    Call::new("__fxstatat", &STAT, Action::OnPath(PathArguments { folder: Some(1), path: 2 })),
    Call::new("__fxstatat64", &STAT, Action::OnPath(PathArguments { folder: Some(1), path: 2 })),
    Call::new("truncate", &TRUNCATE, Action::OnPath(IN_CWD)),
    Call::new("truncate64", &TRUNCATE, Action::OnPath(IN_CWD)),
    Call::new("unlink", &UNLINK, Action::OnPath(IN_CWD)),
    Call::new("remove", &UNLINK, Action::OnPath(IN_CWD)),
    Call::new("rmdir", &UNLINK, Action::OnPath(IN_CWD)),
    Call::new("unlinkat", &UNLINK, Action::OnPath(IN_FOLDER)),
    Call::new("rename", &RENAME, Action::OnPath(IN_CWD)),
    Call::new("renameat", &RENAME, Action::OnPath(IN_FOLDER)),
    Call::new("renameat2", &RENAME, Action::OnPath(IN_FOLDER)),
    Call::new("mkdir", &MKDIR, Action::OnPath(IN_CWD)),
    Call::new("mkdirat", &MKDIR, Action::OnPath(IN_FOLDER)),
    Call::new("dup2", &CLOSE, Action::Forget(Forgotten::SecondArgument)),
    Call::new("dup3", &CLOSE, Action::Forget(Forgotten::SecondArgument)),
    Call::new("closedir", &CLOSE, Action::Forget(Forgotten::OfDirectory)),
    Call::new("close_range", &CLOSE, Action::Forget(Forgotten::FromFirstArgument)),
    Call::new("closefrom", &CLOSE, Action::Forget(Forgotten::FromFirstArgument)),
    Call::new("chdir", &CLOSE, Action::Forget(Forgotten::WorkingDirectory)),
    Call::new("fchdir", &CLOSE, Action::Forget(Forgotten::WorkingDirectory)),
    Call::new("syscall", &CLOSE, Action::RawCall),
];
