//! The sampler's own file. `docs/format.md` says how a reader joins it to the traces.

use std::io::{self, Write};
use std::path::PathBuf;

use trace_core::LocalNs;
use trace_core::format::frame::FileHeader;
use trace_writer::adapter::options::FlightOptions;
use trace_writer::adapter::{self, FlightRecorder};
use zerocopy::IntoBytes;

use super::file::SamplerFile;
use crate::settings::Settings;

/// The frames that wait to be written, and the file.
pub struct Output {
    pub frames: Vec<u8>,
    directory: PathBuf,
    file_stem: String,
    /// The file is made with its first frames, so that it never lacks a process.
    file: Option<SamplerFile>,
    flight: FlightOptions,
    /// The flight recorder, from its first round on.
    recorder: Option<FlightRecorder>,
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
            flight: settings.flight.clone(),
            recorder: None,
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
            return file.file.write_all(&self.frames);
        }
        let file = self.file.insert(SamplerFile::create(&self.directory, &self.file_stem)?);
        let header = FileHeader::new(adapter::unique_number());
        let written = file.file.write_all(&[header.as_bytes(), &self.frames].concat());
        if written.is_err() {
            let _ = std::fs::remove_file(&file.path);
        }
        written
    }

    /// Lets old samples go, if the options ask for that. Slow calls are those of the job with the id `run`.
    pub fn prune(&mut self, now: LocalNs, run: &str) {
        let Some(file) = self.file.as_mut().filter(|_| self.failure.is_none()) else { return };
        if self.recorder.is_none() {
            self.recorder = FlightRecorder::new(&self.flight, &file.path, run);
        }
        if let Some(recorder) = &mut self.recorder {
            recorder.begin_round(file, now);
            while recorder.step(file) {}
        }
    }

    /// Prunes the file for the last time.
    pub fn finish_pruning(&mut self, now: LocalNs) {
        if let Some((recorder, file)) = self.recorder.take().zip(self.file.as_mut())
            && self.failure.is_none()
        {
            recorder.finish(file, now);
        }
    }

    /// Why the file could not be written, if so.
    pub fn failure(&self) -> Option<&io::Error> {
        self.failure.as_ref()
    }
}
