//! Access tokens for OAuth client credentials.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::OauthToken, settings, headgate_api::oauth::issue_token)
}
