//! A table's change data feed.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::TableChanges, settings, headgate_core::handlers::table_changes)
}
