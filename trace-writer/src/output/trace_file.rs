//! The trace file, as the writer appends to it: through a mapping, or by plain writes.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{Ordering, fence};
use std::time::{Duration, Instant};

use memmap2::MmapMut;
use trace_core::flight::copy_path;
use trace_core::format::frame::SYNC;

use crate::config::Config;
use crate::sys::descriptor::GuardedFile;
use crate::sys::files;
use crate::sys::stderr::say;

const SMALLEST_WINDOW: u64 = 64 << 10;
const LARGEST_WINDOW: u64 = 2 << 20;
/// So much of the size cap is kept for the frames that finish the trace.
const LAST_FRAMES_BYTES: u64 = 512;
/// So much of the newest frames is copied while other threads wait.
const COPIED_AT_ONCE: u64 = 256 << 10;
/// A disk that takes longer over one frame is worth a warning.
const SLOW_WRITE: Duration = Duration::from_secs(2);

/// Space at the end of the file that is reserved and mapped.
struct Window {
    map: MmapMut,
    /// Where in the file the mapping starts.
    offset: u64,
}

impl Window {
    fn end(&self) -> u64 {
        self.offset + self.map.len() as u64
    }
}

pub struct TraceFile {
    file: GuardedFile,
    is_mapped: bool,
    window: Option<Window>,
    /// How many bytes have been appended. The file is longer while it has a window.
    len: u64,
    size_cap: u64,
    has_warned_of_slowness: bool,
}

impl TraceFile {
    /// Creates a trace in `dir`. Unless the options say otherwise, it is mapped if its file system is
    /// known to be fit for that.
    pub fn create(dir: &Path, stem: &str, config: &Config) -> io::Result<Self> {
        let (file, path) = files::create_new(dir, stem, ".rtrace")?;
        let is_mapped = config.mapped.unwrap_or_else(|| files::is_fit_for_mapping(&file));
        Ok(Self {
            file: GuardedFile::new(file, path)?,
            is_mapped,
            window: None,
            len: 0,
            size_cap: config.max_size.unwrap_or(u64::MAX),
            has_warned_of_slowness: false,
        })
    }

    /// Whether the frame leaves room under the size cap for those that finish the trace.
    pub fn has_room_for(&self, frame: &[u8]) -> bool {
        self.len + frame.len() as u64 + LAST_FRAMES_BYTES <= self.size_cap
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// The device of the file system that the trace is on.
    pub fn device(&self) -> u64 {
        self.file.identity().device
    }

    pub fn is_mapped(&self) -> bool {
        self.is_mapped
    }

    /// Appends one frame.
    pub fn append(&mut self, frame: &[u8]) -> io::Result<()> {
        let began = Instant::now();
        if self.is_mapped {
            self.append_mapped(frame)?;
        } else {
            self.append_plain(frame)?;
        }
        let elapsed = began.elapsed();
        if elapsed > SLOW_WRITE && !self.has_warned_of_slowness {
            self.has_warned_of_slowness = true;
            say(&format!(
                "a write to {} took {:.1} s; no event is lost, but threads wait for it once their buffers are full",
                self.path().display(),
                elapsed.as_secs_f64()
            ));
        }
        Ok(())
    }

    fn append_mapped(&mut self, frame: &[u8]) -> io::Result<()> {
        let Some((sync_word, rest)) = frame.split_at_checked(SYNC.len()) else { return Ok(()) };
        let space = match self.next_bytes(frame.len()) {
            Ok(space) => space,
            Err(cause) if cause.kind() == io::ErrorKind::Unsupported => {
                self.is_mapped = false;
                return self.append_plain(frame);
            }
            Err(cause) => return Err(cause),
        };
        space[SYNC.len()..].copy_from_slice(rest);
        // The sync word comes last, so a frame that a death interrupts is no frame at all.
        fence(Ordering::Release);
        space[..SYNC.len()].copy_from_slice(sync_word);
        self.len += frame.len() as u64;
        Ok(())
    }

    /// Appends with a plain write.
    pub fn append_plain(&mut self, bytes: &[u8]) -> io::Result<()> {
        files::check_size_limit(self.len + bytes.len() as u64)?;
        self.file.get()?.write_all_at(bytes, self.len)?;
        self.len += bytes.len() as u64;
        Ok(())
    }

    /// The next `len` bytes of the file, mapped.
    fn next_bytes(&mut self, len: usize) -> io::Result<&mut [u8]> {
        let end = self.len + len as u64;
        // A window that is too short is unmapped before the next is mapped.
        let usable = self.window.take().filter(|window| end <= window.end());
        let window = match usable {
            Some(window) => window,
            None => self.map_window(len as u64)?,
        };
        let window = self.window.insert(window);
        let start = (self.len - window.offset) as usize;
        Ok(&mut window.map[start..start + len])
    }

    /// Maps at least `needed` bytes: about as many as the file has so far, if the disk has the room.
    fn map_window(&mut self, needed: u64) -> io::Result<Window> {
        let offset = self.len;
        let below_cap = self.size_cap.saturating_sub(offset);
        let wanted = offset.clamp(SMALLEST_WINDOW, LARGEST_WINDOW).min(below_cap).max(needed);
        let file = self.file.get()?;
        let map = files::map_reserved(file, offset, wanted)
            .or_else(|_| files::map_reserved(file, offset, needed))?;
        Ok(Window { map, offset })
    }

    /// Gives back the reserved space, and only then appends the last frames: from that moment a
    /// reader may take the file for finished and add to it.
    pub fn finish(mut self, last_frames: &[u8]) -> io::Result<()> {
        self.window = None;
        self.file.get()?.set_len(self.len)?;
        self.append_plain(last_frames)
    }
}

/// What the flight recorder does to the file.
impl TraceFile {
    /// How many bytes have been appended.
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn read(&mut self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        self.file.get()?.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    /// Creates an empty file that is to take this one's place.
    pub fn create_copy(&self) -> io::Result<Self> {
        let path = copy_path(self.path());
        Ok(Self { file: GuardedFile::new(File::create_new(&path)?, path)?, window: None, len: 0, ..*self })
    }

    /// Appends a block from `copied_until` on to `copy`. If that was the last, the two files change places. Says whether it was.
    pub fn swap_with_copy(&mut self, copy: &mut Self, copied_until: &mut u64) -> io::Result<bool> {
        let len = (self.len - *copied_until).min(COPIED_AT_ONCE);
        copy.append_plain(&self.read(*copied_until, len as usize)?)?;
        *copied_until += len;
        if *copied_until < self.len {
            return Ok(false);
        }
        copy.file.rename(self.path())?;
        std::mem::swap(self, copy);
        Ok(true)
    }

    pub fn close(self) {
        self.file.close();
    }
}
