//! The page behind an activation link.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::ActivationPage, settings, headgate_api::activation::show_page)
}
