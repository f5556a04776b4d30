//! The tables of a schema that Iceberg clients can read.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::IcebergTables, settings, headgate_api::iceberg::tables)
}
