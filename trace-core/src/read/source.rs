//! Where frames are read from.
//!
//! Files are read, not mapped: a file that shrinks is then an error rather than a SIGBUS.

use std::fs::{File, Metadata};
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use lru::LruCache;

use super::held_file::HeldFile;
use crate::format::frame::FrameHeader;

/// How many files are kept open. A run may have thousands of files, and a process few descriptors.
const OPEN_FILES: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// The files that were read most recently, by their source's key.
fn open_files() -> MutexGuard<'static, LruCache<u64, Arc<File>>> {
    static POOL: LazyLock<Mutex<LruCache<u64, Arc<File>>>> =
        LazyLock::new(|| Mutex::new(LruCache::new(OPEN_FILES)));
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Bytes that hold frames.
pub enum Source {
    /// A file, which is opened when it is read unless it is `held`. `key` is its place among the open files.
    File { path: PathBuf, key: u64, held: Option<HeldFile> },
    /// Frames that were made in memory.
    Memory(Vec<u8>),
}

impl Source {
    pub fn file(path: &Path) -> Arc<Self> {
        Self::file_or_held(path, None)
    }

    /// A file whose writer may replace it at any time, as the flight recorder does.
    pub fn live_file(path: &Path) -> Arc<Self> {
        Self::file_or_held(path, HeldFile::open(path))
    }

    fn file_or_held(path: &Path, held: Option<HeldFile>) -> Arc<Self> {
        static NEXT_KEY: AtomicU64 = AtomicU64::new(0);
        let key = NEXT_KEY.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self::File { path: path.into(), key, held })
    }

    pub fn len(&self) -> io::Result<u64> {
        match self {
            Self::File { path, key, held } => Ok(open_file(path, *key, held)?.metadata()?.len()),
            Self::Memory(bytes) => Ok(bytes.len() as u64),
        }
    }

    /// When the file was last changed, in nanoseconds since 1970, or 0 if that is not known.
    pub fn changed_ns(&self) -> u64 {
        let Self::File { path, key, held } = self else { return 0 };
        let metadata = open_file(path, *key, held).and_then(|file| file.metadata());
        metadata.map_or(0, |metadata| changed_ns(&metadata))
    }

    /// Reads exactly `len` bytes from `offset`.
    pub fn read(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        match self {
            Self::File { path, key, held } => {
                let mut bytes = vec![0; len];
                let file = open_file(path, *key, held)?;
                read_exact_at(&file, &mut bytes, offset)?;
                Ok(bytes)
            }
            Self::Memory(bytes) => {
                let part = bytes.get(offset as usize..).and_then(|rest| rest.get(..len));
                Ok(part.ok_or(io::ErrorKind::UnexpectedEof)?.to_vec())
            }
        }
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        if let Self::File { key, .. } = self {
            open_files().pop(key);
        }
    }
}

/// The open file for `key`. The file is opened again if it has dropped out of the pool.
fn open_file(path: &Path, key: u64, held: &Option<HeldFile>) -> io::Result<Arc<File>> {
    if let Some(held) = held {
        return Ok(held.file());
    }
    if let Some(file) = open_files().get(&key) {
        return Ok(file.clone());
    }
    let file = Arc::new(File::open(path)?);
    open_files().put(key, file.clone());
    Ok(file)
}

/// The time of the last change of status, which no program can set back as it can the time of the last write.
#[cfg(unix)]
fn changed_ns(metadata: &Metadata) -> u64 {
    use std::os::unix::fs::MetadataExt;
    metadata.ctime().saturating_mul(1_000_000_000).saturating_add(metadata.ctime_nsec()) as u64
}

#[cfg(not(unix))]
fn changed_ns(metadata: &Metadata) -> u64 {
    let since_1970 =
        metadata.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    since_1970.unwrap_or_default().as_nanos() as u64
}

#[cfg(unix)]
fn read_exact_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, offset)
}

#[cfg(not(unix))]
fn read_exact_at(mut file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    use std::io::{Read, Seek};
    static POSITION: Mutex<()> = Mutex::new(());
    let _held = POSITION.lock().unwrap_or_else(PoisonError::into_inner);
    file.seek(io::SeekFrom::Start(offset))?;
    file.read_exact(bytes)
}

/// A frame whose body has not been read.
#[derive(Clone)]
pub struct FrameRef {
    pub source: Arc<Source>,
    pub offset: u64,
    pub header: FrameHeader,
}

impl FrameRef {
    /// Reads, verifies and decompresses the body.
    pub fn body(&self) -> io::Result<Vec<u8>> {
        self.header.check_size().map_err(io::Error::other)?;
        self.header.unpack(self.stored_body()?).map_err(io::Error::other)
    }

    /// Reads the body as it is stored, without verifying it.
    pub fn stored_body(&self) -> io::Result<Vec<u8>> {
        let start = self.offset + (FrameHeader::LEN + self.header.head_len()) as u64;
        self.source.read(start, self.header.body_len())
    }

    /// The offset just past the frame.
    pub fn end(&self) -> u64 {
        self.offset + self.header.frame_len()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn live_files_stay_as_they_were_opened_however_many_are_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let paths: Vec<_> =
            (0..2 * OPEN_FILES.get()).map(|rank| folder.path().join(rank.to_string())).collect();
        let mut sources = Vec::new();
        for path in &paths {
            fs::write(path, "old").unwrap();
            sources.push(Source::live_file(path));
        }
        for path in &paths {
            let copy = folder.path().join("copy");
            fs::write(&copy, "newer").unwrap();
            fs::rename(&copy, path).unwrap();
        }
        for source in sources {
            assert_eq!(source.len().unwrap(), 3);
            assert_eq!(source.read(0, 3).unwrap(), b"old");
        }
    }
}
