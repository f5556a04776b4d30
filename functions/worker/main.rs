//! The function for background jobs: async queries and rewrites, which the other functions start, and the work that
//! commits and schedules trigger.

use headgate_api::{Error, serve_jobs};
use headgate_model::Settings;
use headgate_worker::{Worker, clear_leftovers};

fn main() -> Result<(), Error> {
    let settings = Settings::read(std::env::var)?;
    if settings.process.is_on_lambda {
        clear_leftovers();
    }
    serve_jobs(settings, Worker::new, Worker::handle)
}
