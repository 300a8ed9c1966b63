//! The names of what threads wait for.

use trace_core::{Detail, NameId, Role};

use super::EventReader;
use crate::import::otf2::records::Fields;

impl EventReader<'_, '_> {
    pub(super) fn system_wait_is_innermost(&self) -> bool {
        matches!(self.system_calls.innermost_role(), Some(Role::Lock | Role::Barrier | Role::Idle))
    }

    pub(super) fn name_wait(&mut self, object: NameId) {
        if std::mem::take(&mut self.awaits_name) {
            self.add(Detail::WaitsFor { object, holder: 0 });
        }
    }

    pub(super) fn take_acquisition(&mut self, fields: &mut Fields) -> Option<()> {
        let _paradigm = fields.byte()?;
        let lock = fields.id()?;
        if self.awaits_name {
            let object = self.process.text_id(&format!("lock {lock}"));
            self.name_wait(object);
        }
        Some(())
    }
}
