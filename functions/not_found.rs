//! The answer to every path without a route: a 404 in the protocol's error format.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::NotFound, settings, headgate_api::listing::unknown_route)
}
