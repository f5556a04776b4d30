//! A table's Iceberg metadata, with credentials.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::IcebergLoadTable, settings, headgate_core::handlers::load_table)
}
