//! The Iceberg catalog's settings for one share.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::IcebergConfig, settings, headgate_api::iceberg::config)
}
