//! CUDA with no GPU: the stand-ins in `tests/programs`, built from NVIDIA's headers.

use std::path::PathBuf;
use std::process::Command;

use super::devices::wheels_folder;
use super::{Execute, Sandbox, source};

/// A sandbox, with the headers and the CUPTI of one CUDA version.
pub struct Cuda {
    pub sandbox: Sandbox,
    includes: Vec<String>,
    pub real_cupti: PathBuf,
}

impl Cuda {
    pub fn version(major: u32) -> Self {
        let root = wheels_folder(&format!("cu{major}")).join("nvidia");
        let parts: &[&str] =
            if major == 12 { &["cuda_cupti", "cuda_runtime", "cuda_nvcc"] } else { &["cu13"] };
        let includes = parts
            .iter()
            .map(|part| format!("-isystem{}", root.join(part).join("include").display()))
            .collect();
        Self {
            sandbox: Sandbox::new(),
            includes,
            real_cupti: root.join(parts[0]).join(format!("lib/libcupti.so.{major}")),
        }
    }

    /// Builds the stand-in for one version's CUPTI, and a program that runs on it.
    pub fn with_program(major: u32, program: &str, flags: &[&str]) -> Self {
        let cuda = Self::version(major);
        let library = format!("libcupti-fake.so.{major}");
        cuda.build_library("cuda/stand_in.c", &library);
        cuda.build_program(program, &library, flags);
        cuda
    }

    pub fn build_library(&self, name: &str, library: &str) {
        let mut compiler = self.sandbox.compiler(&source(name), library);
        compiler
            .args(&self.includes)
            .args(["-shared", "-fPIC", &format!("-Wl,-soname,{library}")])
            .succeeds();
    }

    /// Builds `program` in the sandbox, linked to a stand-in and to `librtrace`.
    pub fn build_program(&self, name: &str, library: &str, flags: &[&str]) {
        let mut compiler = self.sandbox.compiler(&source(name), "program");
        compiler.args(&self.includes).args(flags).arg("-Wl,-rpath,$ORIGIN");
        compiler.arg(self.sandbox.path(library)).args(self.sandbox.flags()).succeeds();
    }

    /// The command that records the program, with `how` as its argument, in an emptied working directory.
    pub fn record(&self, how: &str) -> Command {
        self.sandbox.clear();
        let mut command = self.sandbox.record(self.sandbox.path("program"));
        command.arg(how).env("REAL_CUPTI", &self.real_cupti);
        command
    }
}
