//! Checks what the Parquet reader takes on trust. A damaged count or length would make it allocate without bound,
//! overflow its stack, or end early without an error.

mod defect;
mod footer;
mod pages;
mod thrift;

pub use defect::Defect;
pub use footer::{check_file, decode_footer, footer_length};
pub use pages::Chunk;
