//! Collecting the copies and Iceberg files that nothing refers to.

mod carry_over;
mod collector;
mod sweep;

pub use collector::Collector;
