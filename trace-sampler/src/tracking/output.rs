//! The sampler's own file. `docs/format.md` says how a reader joins it to the traces.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use trace_core::format::frame::FileHeader;
use trace_writer::adapter;
use zerocopy::IntoBytes;

use crate::settings::Settings;

/// The frames that wait to be written, and the file.
pub struct Output {
    pub frames: Vec<u8>,
    directory: PathBuf,
    file_stem: String,
    /// The file is made with its first frames, so that it never lacks a process.
    file: Option<File>,
    failure: Option<io::Error>,
    process_count: u32,
}

impl Output {
    pub fn new(settings: &Settings) -> Self {
        Self {
            frames: Vec::new(),
            directory: settings.directory.clone(),
            file_stem: settings.file_stem.clone(),
            file: None,
            failure: None,
            process_count: 0,
        }
    }

    /// The number of the file's next process.
    pub fn next_process_number(&mut self) -> u32 {
        self.process_count += 1;
        self.process_count - 1
    }

    /// Whether any process has a number.
    pub fn has_process(&self) -> bool {
        self.process_count > 0
    }

    /// Writes the waiting frames. After a failure, all frames are dropped.
    pub fn write(&mut self) {
        if self.failure.is_none() && !self.frames.is_empty() {
            self.failure = self.try_write().err();
        }
        self.frames.clear();
    }

    fn try_write(&mut self) -> io::Result<()> {
        if let Some(file) = &mut self.file {
            return file.write_all(&self.frames);
        }
        let (mut file, path) = adapter::create_new_file(&self.directory, &self.file_stem, ".rtrace")?;
        // The lock tells readers that the sampler is alive. A file system without locks takes the samples all the same.
        let _ = file.lock();
        let header = FileHeader::new(adapter::unique_number());
        let written = file.write_all(&[header.as_bytes(), &self.frames].concat());
        if written.is_err() {
            let _ = std::fs::remove_file(path);
        }
        self.file = Some(file);
        written
    }

    /// Why the file could not be written, if so.
    pub fn failure(&self) -> Option<&io::Error> {
        self.failure.as_ref()
    }
}
