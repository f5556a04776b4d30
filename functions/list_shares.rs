//! The shares that are granted to the caller.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::ListShares, settings, headgate_api::listing::list_shares)
}
