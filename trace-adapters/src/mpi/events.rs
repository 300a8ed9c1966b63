//! Writing the events of an MPI call. An enter or a leave is packed together with its call site and its detail.

use trace_core::format::packed::{Form, PackedGroup};
use trace_core::{Detail, NameId};
use trace_writer::adapter;

/// Records the start of a call. `detail` is a function so that its value can be made in the ring itself.
#[inline(always)]
pub fn enter(name: NameId, site: NameId, detail: impl Fn() -> Option<Detail>) {
    adapter::record_group(
        #[inline(always)]
        || PackedGroup { form: Form::Enter, name, site, detail: detail() },
    );
}

/// Records a detail within a call.
#[inline(never)]
pub fn record_detail(detail: Detail) {
    adapter::record_group(|| PackedGroup {
        form: Form::Alone,
        name: NameId::NONE,
        site: NameId::NONE,
        detail: Some(detail),
    });
}

/// Records the end of a call.
#[inline(always)]
pub fn leave(name: NameId) {
    adapter::region_from_id(name.0.into()).end();
}

/// Records a detail, and the end of the call that it is in.
#[inline(always)]
pub fn leave_with(name: NameId, detail: impl Fn() -> Detail) {
    adapter::record_group(
        #[inline(always)]
        || PackedGroup { form: Form::Leave, name, site: NameId::NONE, detail: Some(detail()) },
    );
}

/// Runs a closure when it is dropped, which an exception from the program's error handler also does.
pub struct Finally<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Finally<F> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0();
    }
}
