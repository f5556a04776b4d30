//! Views that outgrow one worker. The worker submits a Spark job to EMR Serverless and ends, and a later invocation
//! publishes what the job wrote. `runner` has the course of a run, and `functions/spark/compute_view.py` is the job.

mod execution_policy;
mod inputs;
mod output;
mod preview;
mod query;
mod report;
mod run;
mod runner;
mod service;
mod specification;

pub use preview::{SparkPreview, preview_spark_result};
pub use run::{SparkRun, SparkRuns};
pub use runner::SparkRunner;
