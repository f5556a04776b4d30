//! Prints the code's routes as JSON, for the test that compares the template and the local router with them.

use headgate_api::Endpoint;

fn main() -> serde_json::Result<()> {
    let routes: Vec<_> = Endpoint::ALL.into_iter().flat_map(Endpoint::routes).collect();
    serde_json::to_writer(std::io::stdout(), &routes)
}
