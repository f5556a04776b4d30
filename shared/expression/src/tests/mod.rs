//! The tests of expressions. Most replay what Spark answered.

mod limits;
mod recording;
mod replay;
