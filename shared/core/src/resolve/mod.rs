//! From a checked access to what it stands for: a whole table, a restricted one or a view, and its latest version.

mod content;
mod latest;
mod table;

pub use content::{Content, TableContent, ViewContent, WholeTable};
pub use latest::LatestVersions;
pub use latest::has_reached;
pub use latest::view_state;
pub use table::{IcebergTable, ResolvedTable, Resolver};
