//! The trace file, as the writer appends to it.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{Ordering, fence};
use std::time::{Duration, Instant};

use memmap2::MmapMut;
use trace_core::frame::SYNC;

use crate::config::Config;
use crate::sys::files::{self, GuardedFile};
use crate::sys::guest::say;

const SMALLEST_WINDOW: u64 = 64 << 10;
const LARGEST_WINDOW: u64 = 2 << 20;
const LAST_FRAMES: u64 = 512;
/// A disk that takes longer over one frame is worth a warning.
const SLOW: Duration = Duration::from_secs(2);

pub struct Sink {
    file: GuardedFile,
    mapped: bool,
    /// Reserved space, and the offset at which it starts.
    window: Option<(MmapMut, u64)>,
    len: u64,
    cap: u64,
    was_slow: bool,
}

impl Sink {
    /// Creates a trace in `dir`. Unless the options say otherwise, it is mapped if its file system is
    /// known to be fit for that.
    pub fn create(dir: &Path, stem: &str, config: &Config) -> io::Result<Self> {
        let (file, path) = files::create_new(dir, stem, ".rtrace")?;
        let mapped = config.mapped.unwrap_or_else(|| files::is_fit_for_mapping(&file));
        let cap = config.max_size.unwrap_or(u64::MAX);
        Ok(Self { file: GuardedFile::new(file, path)?, mapped, window: None, len: 0, cap, was_slow: false })
    }

    /// Whether the frame leaves room under the size cap for those that finish the trace.
    pub fn has_room_for(&self, frame: &[u8]) -> bool {
        self.len + frame.len() as u64 + LAST_FRAMES <= self.cap
    }

    pub fn path(&self) -> PathBuf {
        self.file.path().into()
    }

    pub fn is_mapped(&self) -> bool {
        self.mapped
    }

    /// Appends one frame.
    pub fn append(&mut self, frame: &[u8]) -> io::Result<()> {
        let began = Instant::now();
        self.put(frame)?;
        if began.elapsed() > SLOW && !std::mem::replace(&mut self.was_slow, true) {
            say(&format!(
                "a write to {} took {:.1} s; no event is lost, but threads wait for it once their buffers are full",
                self.file.path().display(),
                began.elapsed().as_secs_f64()
            ));
        }
        Ok(())
    }

    fn put(&mut self, frame: &[u8]) -> io::Result<()> {
        if !self.mapped {
            return self.write(frame);
        }
        let Some((sync, rest)) = frame.split_at_checked(SYNC.len()) else { return Ok(()) };
        let space = match self.space(frame.len()) {
            Err(cause) if cause.kind() == io::ErrorKind::Unsupported => {
                self.mapped = false;
                return self.write(frame);
            }
            other => other?,
        };
        space[SYNC.len()..].copy_from_slice(rest);
        // The sync word comes last, so a frame that a death interrupts is no frame at all.
        fence(Ordering::Release);
        space[..SYNC.len()].copy_from_slice(sync);
        self.len += frame.len() as u64;
        Ok(())
    }

    /// Appends with a plain write.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        files::check_size_limit(self.len + bytes.len() as u64)?;
        self.file.get()?.write_all_at(bytes, self.len)?;
        self.len += bytes.len() as u64;
        Ok(())
    }

    /// The next `len` bytes of the file, mapped.
    fn space(&mut self, len: usize) -> io::Result<&mut [u8]> {
        let end = self.len + len as u64;
        let window = match self.window.take().filter(|(map, start)| end <= start + map.len() as u64) {
            Some(window) => window,
            None => {
                let file = self.file.get()?;
                let roomy = self
                    .len
                    .clamp(SMALLEST_WINDOW, LARGEST_WINDOW)
                    .min(self.cap.saturating_sub(self.len))
                    .max(len as u64);
                let map = files::map_reserved(file, self.len, roomy)
                    .or_else(|_| files::map_reserved(file, self.len, len as u64))?;
                (map, self.len)
            }
        };
        let (map, start) = self.window.insert(window);
        Ok(&mut map[(self.len - *start) as usize..][..len])
    }

    /// Gives back the reserved space, and only then appends the last frames: from that moment a
    /// reader may take the file for finished and add to it.
    pub fn finish(mut self, last_frames: &[u8]) -> io::Result<()> {
        self.window = None;
        self.file.get()?.set_len(self.len)?;
        self.write(last_frames)
    }
}
