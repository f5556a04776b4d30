//! The stores that hold tables and work files: reading and writing objects, signing URLs, and vending credentials.
//! No other crate names a store's SDK for table data.

mod bucket;
mod bucket_policy;
mod compatible_store;
pub mod confinement;
mod data_reader;
mod encryption;
mod inspection;
mod object_list;
mod partial_download;
mod s3_errors;
mod sign;
mod spark_times;
mod storage;

pub use bucket::{Bucket, Downloaded, Fetched, ListedObject, ObjectStream, Precondition, temp_folder_error};
pub use data_reader::DataReader;
pub use inspection::check_session_policies;
pub use object_list::ObjectList;
pub use partial_download::FileParts;
pub use sign::{CredentialScope, Presigner, Session, SigningRole, UrlBuffer, UrlSigner};
pub use storage::Storage;
