//! A table's version, by GET or the old HEAD.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::TableVersion, settings, headgate_core::handlers::table_version)
}
