//! Regions on a cudarc stream that record nothing.

pub mod stream_scope {
    use std::marker::PhantomData;

    use cudarc::driver::CudaStream;

    use super::super::region::Region;

    /// A guard that does nothing.
    #[must_use = "the region ends when this is dropped"]
    pub struct StreamScope<'a>(PhantomData<&'a CudaStream>);

    impl Region {
        /// Does nothing.
        pub fn on_stream(self, _stream: &CudaStream) -> StreamScope<'_> {
            StreamScope(PhantomData)
        }
    }
}
