//! Calls on files. Where one layer of I/O lies on another, only the lowest counts, so that bytes count once.

use trace_core::files::{BYTES_KEY, FILE_KEY, OFFSET_KEY, Placement};
use trace_core::{Category, Detail, Meaning, NameId, Paradigm, Role};

use super::EventReader;
use super::attributes::unsigned_attribute;
use super::open_calls::{OpenCall, Operation};
use crate::import::naming::plain_name;
use crate::import::otf2::local::IdKind;
use crate::import::otf2::records::Fields;
use crate::otf2::{event, io};

impl EventReader<'_, '_> {
    /// Counts the call that is being left, if it has worked on a file and moved no data.
    pub(super) fn leave_system_call(&mut self) {
        if let Some(OpenCall { name, role: Role::FileMetadata, start, file: Some(file) }) =
            self.system_calls.open.pop()
        {
            let ns = self.now.saturating_sub(start);
            let placement = Placement::OwnSpan;
            self.add(Detail::FileCalls {
                name,
                file,
                calls: 1,
                bytes: 0,
                busy_ns: ns,
                sequential: 0,
                age_ns: ns,
                period_ns: ns,
                placement,
            });
        }
    }

    /// The file of a handle, and whether the handle is in the lowest layer that the archive has of that file.
    fn file_of(&mut self, handle: u32) -> Option<(NameId, bool)> {
        let definitions = self.definitions();
        let handle = definitions.io_handles.get(&handle)?;
        let path = definitions.path_of(handle);
        let is_lowest =
            Some(handle.paradigm) == definitions.posix_paradigm || !definitions.posix_files.contains(&path);
        Some((self.process.string_id(path), is_lowest))
    }

    fn add_file_attribute(&mut self, file: NameId) {
        let key = self.process.text_id(FILE_KEY);
        self.add(Detail::AttributeText { key, value: file });
    }

    /// Takes the opening or the closing of a handle, or a seek.
    pub(super) fn take_handle_event(&mut self, kind: u8, fields: &mut Fields) -> Option<()> {
        let handle = self.local.global_id(IdKind::IoHandle, fields.id()?);
        if kind == event::IO_SEEK {
            let _requested = fields.varint()?;
            let _whence = fields.byte()?;
            self.system_calls.cursors.entry(handle).or_default().position = fields.varint()?;
        } else {
            self.system_calls.cursors.remove(&handle);
        }
        if let Some((file, is_lowest)) = self.file_of(handle) {
            self.add_file_attribute(file);
            if is_lowest {
                self.system_calls.note_file(file);
            }
        }
        Some(())
    }

    pub(super) fn begin_operation(&mut self, fields: &mut Fields) -> Option<()> {
        let handle = self.local.global_id(IdKind::IoHandle, fields.id()?);
        let mode = fields.byte()?;
        let _flags = fields.id()?;
        let _requested_bytes = fields.varint()?;
        let mut operation = Operation { mode, start: self.now, ..Operation::default() };
        for attribute in std::mem::take(&mut self.attributes) {
            match attribute {
                Detail::AttributeText { key, value } if key == self.process.text_id(io::CALL) => {
                    operation.call = Some(value)
                }
                Detail::AttributeInt { key, value } => {
                    let fields = [
                        (io::OFFSET, &mut operation.offset),
                        (io::SEQUENTIAL, &mut operation.sequential),
                        (io::CALLS, &mut operation.calls),
                        (io::BUSY_NS, &mut operation.busy_ns),
                        (io::PLACEMENT, &mut operation.placement),
                    ];
                    match fields.into_iter().find(|(name, _)| key == self.process.text_id(name)) {
                        Some((_, field)) => *field = u64::try_from(value).ok(),
                        None => self.attributes.push(attribute),
                    }
                }
                _ => self.attributes.push(attribute),
            }
        }
        self.system_calls.operations.insert((handle, fields.varint()?), operation);
        Some(())
    }

    pub(super) fn complete_operation(&mut self, fields: &mut Fields) -> Option<()> {
        let handle = self.local.global_id(IdKind::IoHandle, fields.id()?);
        // A failed call has a result of -1.
        let bytes = (fields.varint()? as i64).max(0) as u64;
        let operation = self.system_calls.operations.remove(&(handle, fields.varint()?));
        let (Some(operation), Some((file, is_lowest))) = (operation, self.file_of(handle)) else {
            self.unshown[usize::from(event::IO_COMPLETE)] += 1;
            return Some(());
        };
        let role = match operation.mode {
            io::READ => Role::Read,
            io::WRITE => Role::Write,
            _ => Role::FileMetadata,
        };
        let bytes = if role == Role::FileMetadata { 0 } else { bytes };
        let is_sequential = role != Role::FileMetadata && self.move_cursor(handle, operation.offset, bytes);
        if operation.calls.is_none() {
            self.describe_access(file, role, operation.offset, bytes);
        }
        if is_lowest {
            let name = self.name_of_call(role, operation.call);
            let ns = self.now.saturating_sub(operation.start);
            let narrow = |count: u64| u32::try_from(count).unwrap_or(u32::MAX);
            self.add(Detail::FileCalls {
                name,
                file,
                calls: operation.calls.map_or(1, narrow),
                bytes,
                busy_ns: operation.busy_ns.unwrap_or(ns),
                sequential: operation.sequential.map_or(is_sequential.into(), narrow),
                age_ns: ns,
                period_ns: ns,
                placement: operation.placement.map_or(Placement::OwnSpan, Placement::from_code),
            });
        }
        Some(())
    }

    /// Returns whether the access starts where the handle's last has ended.
    fn move_cursor(&mut self, handle: u32, offset: Option<u64>, bytes: u64) -> bool {
        let cursor = self.system_calls.cursors.entry(handle).or_default();
        let start = offset.unwrap_or(cursor.position);
        let end = start.saturating_add(bytes);
        if offset.is_none() {
            cursor.position = end;
        }
        std::mem::replace(&mut cursor.end_of_last_access, end) == start
    }

    /// Attaches an operation's file, offset and size to the region around it.
    fn describe_access(&mut self, file: NameId, role: Role, offset: Option<u64>, bytes: u64) {
        self.add_file_attribute(file);
        let bytes = (role != Role::FileMetadata).then_some(bytes);
        for (key, value) in [(OFFSET_KEY, offset), (BYTES_KEY, bytes)] {
            if let Some(value) = value {
                let key = self.process.text_id(key);
                self.add(unsigned_attribute(key, value));
            }
        }
    }

    /// The function that an operation counts under, which has the operation's role. `text` is a name that is no region's.
    fn name_of_call(&mut self, role: Role, text: Option<NameId>) -> NameId {
        if let Some(call) =
            self.system_calls.open.last_mut().filter(|call| text.is_none() && call.role == role)
        {
            call.file = None;
            return call.name;
        }
        let usual = match role {
            Role::Read => "read",
            Role::Write => "write",
            _ => "fsync",
        };
        let mut name =
            plain_name(text.and_then(|id| self.process.text_of_string(id)).unwrap_or(usual), Category::Io);
        name.meaning = Meaning::new(Paradigm::Posix, role);
        self.process.name_id(name)
    }
}
