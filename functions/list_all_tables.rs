//! The tables in a share.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::ListAllTables, settings, headgate_api::listing::list_all_tables)
}
