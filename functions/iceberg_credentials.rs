//! Fresh credentials for an Iceberg table.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::IcebergCredentials, settings, headgate_core::handlers::load_credentials)
}
