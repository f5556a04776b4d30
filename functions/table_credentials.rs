//! Credentials that read one table's directory.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::TableCredentials, settings, headgate_core::handlers::table_credentials)
}
