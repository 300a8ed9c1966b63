//! `librtrace`: the C interface and the compiler hooks, over one writer.

mod c_api;
mod functions;
mod heap;
mod naming;
mod symbols;
mod system_heap;
mod unwound;
