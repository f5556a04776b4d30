//! OpenSharing's Get Table.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::GetTable, settings, headgate_api::listing::get_table)
}
