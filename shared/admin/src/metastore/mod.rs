//! This module finds tables by their names in AWS Glue or in a Hive metastore.
//!
//! Only an operator's command asks a metastore, under the operator's identity. A name is then registered at the location
//! that it has at that moment, with the checks of a typed one. Whoever can edit the metastore cannot repoint a share.

mod client;
mod entry;
mod glue;
mod hive;
mod lookup;
mod thrift_call;

pub(crate) use client::MetastoreClient;
pub(crate) use entry::Entry;
pub use lookup::{ListedTable, Standing};
pub(crate) use lookup::{check_not_elsewhere, elsewhere, find_table, list_tables, location_of};
