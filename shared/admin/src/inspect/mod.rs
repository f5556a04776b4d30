//! Reading tables with the operator's own credentials: before they are registered, to see which files each kind of client
//! gets, and to preview their rows. Nothing here stores anything.

mod decision;
mod iceberg_clients;
mod inspector;
mod python_client;
mod readability;
mod rows;
mod sharing_clients;
mod table_files;

pub use decision::{Bound, Caveat, ClientDecision, ClientKind, Copies, Decision};
pub use inspector::{Inspection, Inspector};

pub(crate) use rows::PreviewFiles;
pub use table_files::{Effort, Question};
