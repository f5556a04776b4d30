//! The tables in a schema.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::ListTables, settings, headgate_api::listing::list_tables)
}
