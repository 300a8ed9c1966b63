//! Regions on a cudarc stream.

use cudarc::driver::CudaStream;

use super::regions::{Begun, begin, end};
use crate::api::enabled::ENABLED;
use crate::api::region::Region;

/// Ends its region, when dropped, after all that its stream has been given by then.
#[must_use = "the region ends when this is dropped"]
pub struct StreamScope<'a> {
    begun: Option<Begun>,
    stream: &'a CudaStream,
}

/// Makes the stream's handle mean this stream on the calling thread, and says whether it could.
///
/// The default stream has a null handle, which means that of the thread's current context.
#[inline(always)]
fn bind_if_default(stream: &CudaStream) -> bool {
    !stream.cu_stream().is_null() || stream.context().bind_to_thread().is_ok()
}

impl Region {
    /// Begins the region on the device, when `stream` gets there. The host does not wait.
    #[inline(always)]
    pub fn on_stream(self, stream: &CudaStream) -> StreamScope<'_> {
        let mut begun = None;
        // A failure to bind shows in the program's own calls that follow.
        if ENABLED && bind_if_default(stream) {
            // SAFETY: the guard borrows the stream.
            begun = unsafe { begin(self, stream.cu_stream().addr()) };
        }
        StreamScope { begun, stream }
    }
}

impl Drop for StreamScope<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if ENABLED && let Some(begun) = self.begun.take() {
            bind_if_default(self.stream);
            end(begun);
        }
    }
}
