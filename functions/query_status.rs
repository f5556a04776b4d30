//! The state or the result of an async query.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::QueryStatus, settings, headgate_core::handlers::query_status)
}
