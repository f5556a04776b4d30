//! The operator's changes. Each takes effect in one transaction; index items that a drop leaves
//! behind point at an id that no longer exists, and are swept up afterwards.

mod future_tables;
mod grants;
mod linked_catalogs;
mod policies;
mod recipients;
mod renames;
mod shares;
mod staging;
mod storage_credentials;
mod tables;
mod transaction;

pub use grants::GrantChange;
pub use recipients::IssuedToken;
pub use shares::TableShare;
pub use staging::SchemaShare;
