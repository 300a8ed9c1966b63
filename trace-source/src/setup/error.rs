//! Mistakes in the flags that describe a view.

/// Which part of a view could not be parsed. Each message says what to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseSetupError {
    /// The value of `--layout`.
    #[error("write nested, collapsed, dense or stragglers")]
    Layout,
    /// The value of `--sort`.
    #[error("write rank, host, name or time:REGION")]
    Order,
    /// A process or a track.
    #[error("write a rank, or a rank and the number of one of its tracks, such as 3:0")]
    RowKey,
}
