//! The records that become marks.

use trace_core::Detail;

use super::EventReader;
use crate::import::otf2::local::IdKind;
use crate::import::otf2::records::Fields;

impl EventReader<'_, '_> {
    /// Gives the process its command line.
    pub(super) fn take_program_begin(&mut self, fields: &mut Fields) -> Option<()> {
        let program = fields.varint()?;
        let argument_count = fields.varint()?;
        let arguments = fields.varints(argument_count)?;
        let mut command = Vec::new();
        for word in std::iter::once(program).chain(arguments) {
            let string = self.local.global_id(IdKind::String, word as u32);
            command.push(self.definitions().string(string).to_owned());
        }
        self.process.about.command = command;
        self.process.out.define(&self.process.about);
        self.add_mark("program begin");
        Some(())
    }

    pub(super) fn add_mark(&mut self, text: &str) {
        let name = self.process.text_id(text);
        self.add(Detail::Mark { name });
    }
}
