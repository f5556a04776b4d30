//! A table's protocol and metadata.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::TableMetadata, settings, headgate_core::handlers::table_metadata)
}
