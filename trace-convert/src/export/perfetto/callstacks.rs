//! Sampled stacks as Perfetto interns them: a call stack is frames, and a frame is a function in a mapping.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use trace_core::read::{Function, Stacks};
use trace_core::samples::PathId;

use super::proto::{Callstack, Frame, Interned, Mapping, Name};

/// The ids of all that is interned so far, in all processes. Ids count from 1.
#[derive(Default)]
pub struct Callstacks {
    mapping_ids: FxHashMap<Arc<str>, u64>,
    frame_ids: FxHashMap<Function, u64>,
    ids_by_frames: FxHashMap<Vec<u64>, u64>,
}

impl Callstacks {
    /// The id of a path's call stack. Whatever it needs that is not interned yet is added to `new`.
    pub fn id_of(&mut self, stacks: &Stacks, path: PathId, new: &mut Interned) -> u64 {
        let frames = stacks.frames(path);
        let frame_ids =
            frames.iter().map(|frame| self.frame_id(stacks.function(frame.function), new)).collect();
        let unused_id = self.ids_by_frames.len() as u64 + 1;
        *self.ids_by_frames.entry(frame_ids).or_insert_with_key(|frame_ids| {
            new.callstacks.push(Callstack { id: unused_id, frame_ids: frame_ids.clone() });
            unused_id
        })
    }

    /// A frame and its function's name have one id.
    fn frame_id(&mut self, function: &Function, new: &mut Interned) -> u64 {
        if let Some(&id) = self.frame_ids.get(function) {
            return id;
        }
        let id = self.frame_ids.len() as u64 + 1;
        self.frame_ids.insert(function.clone(), id);
        let mapping_id = self.mapping_id(&function.binary, new);
        new.function_names.push(Name { id, text: function.name.to_string() });
        new.frames.push(Frame { id, function_name_id: id, mapping_id });
        id
    }

    /// A mapping and its path have one id.
    fn mapping_id(&mut self, binary: &Arc<str>, new: &mut Interned) -> u64 {
        let id = self.mapping_ids.len() as u64 + 1;
        *self.mapping_ids.entry(binary.clone()).or_insert_with(|| {
            // Perfetto puts a slash before each part of a path.
            new.mapping_paths.push(Name { id, text: binary.trim_start_matches('/').into() });
            new.mappings.push(Mapping { id, path_ids: vec![id] });
            id
        })
    }
}
