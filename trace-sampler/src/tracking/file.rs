//! The sampler's file on the disk, which the flight recorder may replace.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use trace_core::flight::{Prunable, copy_path};
use trace_writer::adapter;

pub struct SamplerFile {
    pub file: File,
    pub path: PathBuf,
    copy: Option<File>,
}

/// The lock tells readers that the sampler is alive. A file system without locks takes the samples all the same.
fn locked(file: File) -> File {
    let _ = file.lock();
    file
}

impl SamplerFile {
    pub fn create(directory: &Path, stem: &str) -> io::Result<Self> {
        let (file, path) = adapter::create_new_file(directory, stem, ".rtrace")?;
        Ok(Self { file: locked(file), path, copy: None })
    }
}

impl Prunable for SamplerFile {
    fn end(&mut self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn read(&mut self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    fn append_to_copy(&mut self, bytes: &[u8]) -> io::Result<()> {
        let copy = match self.copy.take() {
            Some(copy) => copy,
            None => locked(File::create_new(copy_path(&self.path))?),
        };
        self.copy.insert(copy).write_all(bytes)
    }

    fn replace_by_copy(&mut self, offset: u64) -> io::Result<()> {
        let newest_len = self.end()? - offset;
        let newest = self.read(offset, newest_len as usize)?;
        self.append_to_copy(&newest)?;
        fs::rename(copy_path(&self.path), &self.path)?;
        if let Some(copy) = self.copy.take() {
            self.file = copy;
        }
        Ok(())
    }

    fn remove_copy(&mut self) {
        if self.copy.take().is_some() {
            let _ = fs::remove_file(copy_path(&self.path));
        }
    }
}
