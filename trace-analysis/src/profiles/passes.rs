//! The profiles that the analysis of waits asks for, as passes that a team can share. Each is of a scope with a window.

use serde::{Deserialize, Serialize};
use trace_core::read::Cancelled;

use super::files::{FileSums, FileUse};
use super::functions::{FunctionProfile, FunctionSums};
use super::locks::{LockProfile, LockSums};
use crate::base::Scope;
use crate::base::readers::{OwnProcess, Pass, Readers, in_scope};

#[derive(Serialize, Deserialize)]
pub struct FunctionPass(Scope);

impl Pass for FunctionPass {
    const NAME: &str = "functions";
    type Sums = FunctionSums;

    fn read(&self, processes: &[OwnProcess]) -> FunctionSums {
        FunctionSums::of(&in_scope(processes, &self.0), false)
    }

    fn merge(sums: &mut FunctionSums, later: FunctionSums) {
        sums.merge(later);
    }
}

#[derive(Serialize, Deserialize)]
pub struct LockPass(Scope);

impl Pass for LockPass {
    const NAME: &str = "locks";
    type Sums = LockSums;

    fn read(&self, processes: &[OwnProcess]) -> LockSums {
        LockSums::of(&in_scope(processes, &self.0))
    }

    fn merge(sums: &mut LockSums, later: LockSums) {
        sums.merge(later);
    }
}

#[derive(Serialize, Deserialize)]
pub struct FilePass(Scope);

impl Pass for FilePass {
    const NAME: &str = "files";
    type Sums = FileSums;

    fn read(&self, processes: &[OwnProcess]) -> FileSums {
        FileSums::of(&in_scope(processes, &self.0), &self.0)
    }

    fn merge(sums: &mut FileSums, later: FileSums) {
        sums.merge(later);
    }
}

pub fn functions(readers: &Readers, scope: &Scope) -> Result<FunctionProfile, Cancelled> {
    Ok(readers.pass(&FunctionPass(scope.clone()))?.into_profile())
}

pub fn locks(readers: &Readers, scope: &Scope) -> Result<LockProfile, Cancelled> {
    Ok(readers.pass(&LockPass(scope.clone()))?.into_profile())
}

pub fn files(readers: &Readers, scope: &Scope) -> Result<Vec<FileUse>, Cancelled> {
    Ok(readers.pass(&FilePass(scope.clone()))?.into_rows())
}
