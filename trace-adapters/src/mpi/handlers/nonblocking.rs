//! The three forms that most calls come in: blocking, nonblocking and persistent.

use trace_core::Detail;

use crate::mpi::abi::SUCCESS;
use crate::mpi::invocation::Invocation;
use crate::mpi::operations::Operation;
use crate::mpi::requests;
use crate::mpi::table::Parameter;

impl Invocation<'_> {
    /// Records a call that does what `planned` says, or begins it, or makes a persistent request for it.
    #[inline(never)]
    pub(super) fn in_any_form(&self, planned: Option<Detail>, on_success: impl FnOnce()) -> i32 {
        let arguments = self.arguments();
        let operation = if arguments.has(Parameter::NewRequest) { planned.map(Operation::new) } else { None };
        let start_detail = if self.is_blocking() {
            planned
        } else {
            operation.and_then(|operation| operation.start_detail())
        };
        self.enter(start_detail);
        let error = self.call();
        if error == SUCCESS {
            if arguments.has(Parameter::NewRequest) {
                requests::add(arguments.new_request(), operation);
            } else if arguments.has(Parameter::NewPersistentRequest) {
                requests::add_persistent(arguments.new_persistent_request(), planned);
            }
            on_success();
        } else if let Some(operation) = operation {
            operation.withdraw();
        }
        self.leave();
        error
    }
}
