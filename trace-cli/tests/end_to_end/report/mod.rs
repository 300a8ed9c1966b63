//! `rtrace report`. `planted` writes runs whose times are known, and `page` reads the pages made of them.

mod one_run;
pub mod page;
mod planted;
mod studies;
