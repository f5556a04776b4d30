//! The files of a snapshot or a streaming window.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::QueryTable, settings, headgate_core::handlers::query_table)
}
