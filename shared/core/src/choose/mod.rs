//! Choosing the files that a recipient gets: the table's own, or what the worker prepared. Only chosen files can be signed.

mod chooser;
mod facts;
mod served;
mod signer;
mod views;

pub use chooser::FileChooser;
pub use chooser::SharingClient;
pub use served::{ServedBatch, ServedFile, ServedListing};
pub use signer::FileSigner;
