//! The one download of a recipient's profile.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::ActivationDownload, settings, headgate_api::activation::download_profile)
}
