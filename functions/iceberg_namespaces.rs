//! A share's schemas, as Iceberg namespaces.

use headgate_api::{Endpoint, Error, serve};
use headgate_model::Settings;

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    serve(Endpoint::IcebergNamespaces, settings, headgate_api::iceberg::namespaces)
}
