//! An Iceberg client's report of a scan.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::IcebergMetrics, settings, headgate_api::iceberg::metrics)
}
