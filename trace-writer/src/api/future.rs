//! Regions around futures.

use super::region::Region;

impl Region {
    /// Wraps a future in an asynchronous region, from its first poll until it is ready or is dropped.
    pub async fn around<F: IntoFuture>(self, future: F) -> F::Output {
        let _scope = self.begin_async();
        future.await
    }
}
