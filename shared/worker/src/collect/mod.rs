//! Collecting the copies and Iceberg files that nothing refers to.

mod carry_over;
mod collector;
mod erase;
mod indexes;
mod purge;
mod sweep;

pub use collector::Collector;
pub use purge::{Purged, purge};
