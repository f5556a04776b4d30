//! The schemas in a share.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::ListSchemas, settings, headgate_api::listing::list_schemas)
}
