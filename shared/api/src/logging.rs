//! Sets up a function's log, so that only Headgate's own words get into it.

use tracing::Level;
use tracing_subscriber::EnvFilter;

/// Writes JSON lines from `level` up, and replaces the report of a panic.
pub fn start(level: Level) {
    // Libraries print whole requests below warnings, tokens included, and those that read tables quote values at any
    // level. Only the warnings of Lambda's runtime and of the search for credentials are let through.
    let filter = EnvFilter::new(format!("off,lambda_runtime=warn,aws_config=warn,headgate={level}"));
    tracing_subscriber::fmt().json().flatten_event(true).with_span_list(false).with_env_filter(filter).init();
    // A panic's message can quote a value, so only its place in the code is logged.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(location = panic.location().map(ToString::to_string), "a thread panicked");
    }));
}
