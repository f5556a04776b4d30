//! Gives the dates and times that Spark wrote in its legacy calendar the values that Spark reads from them.

mod columns;
#[cfg(test)]
mod tests;
mod values;

pub use columns::Rebaser;
