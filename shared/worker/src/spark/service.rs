//! The calls to EMR Serverless.

use std::collections::HashMap;

use aws_config::SdkConfig;
use aws_sdk_emrserverless::Client;
use aws_sdk_emrserverless::error::ProvideErrorMetadata;
use aws_sdk_emrserverless::types::{
    Configuration, ConfigurationOverrides, JobDriver, JobRunExecutionIamPolicy, JobRunState,
    ManagedPersistenceMonitoringConfiguration, MonitoringConfiguration, RetryPolicy, SparkSubmit,
};
use futures::FutureExt;
use headgate_catalog::{describe_sdk_error, is_refusal};
use headgate_model::{ApiError, Result, SparkSettings};

use super::inputs::{SCRIPT, SPECIFICATION};
use super::run::SparkRun;

/// The application's `MaxConcurrentRuns` in the template. Each job takes at most its share of the capacity.
const CONCURRENT_RUNS: u32 = 2;
/// The vCPUs of the driver and of each executor.
const WORKER_CPUS: u32 = 4;
/// With Spark's overhead of a tenth, this makes a worker of 16 GB.
const WORKER_MEMORY: &str = "14g";
const DELTA_JARS: &str = "/usr/share/aws/delta/lib/delta-spark.jar,/usr/share/aws/delta/lib/delta-storage.jar";

/// The state of a job, as far as it matters here.
pub enum JobState {
    Going,
    Succeeded,
    /// The job failed or was cancelled. The details may quote the job's log.
    Ended {
        state: String,
        details: String,
    },
}

/// The deployment's application on EMR Serverless.
pub struct SparkService {
    client: Client,
    settings: SparkSettings,
}

impl SparkService {
    pub fn new(aws: &SdkConfig, settings: SparkSettings) -> Self {
        Self { client: Client::new(aws), settings }
    }

    /// Starts the run's job, and returns its id. Another call for the same run starts no other job.
    pub async fn start(&self, run: &SparkRun) -> Result<String> {
        let input = |name| run.uri_of(&format!("{}{name}", run.inputs_folder()));
        let submit = SparkSubmit::builder().entry_point(input(SCRIPT)).entry_point_arguments(input(SPECIFICATION));
        let defaults =
            Configuration::builder().classification("spark-defaults").set_properties(Some(self.properties(run)));
        // Spark's logs can quote a table's values.
        let no_logs = ManagedPersistenceMonitoringConfiguration::builder().enabled(false).build();
        let overrides = ConfigurationOverrides::builder()
            .application_configuration(defaults.build().map_err(ApiError::internal)?)
            .monitoring_configuration(
                MonitoringConfiguration::builder().managed_persistence_monitoring_configuration(no_logs).build(),
            );
        let policy = |text: &String| JobRunExecutionIamPolicy::builder().policy(text).build();
        let request = self
            .client
            .start_job_run()
            .application_id(&self.settings.application)
            .client_token(run.name.to_string())
            .name(format!("view-{}", run.folder))
            .execution_role_arn(self.settings.role.get()?)
            .set_execution_iam_policy(run.execution_policy.as_ref().map(policy))
            .execution_timeout_minutes(self.settings.timeout.num_minutes())
            .retry_policy(RetryPolicy::builder().max_attempts(1).build())
            .job_driver(JobDriver::SparkSubmit(submit.build().map_err(ApiError::internal)?))
            .configuration_overrides(overrides.build());
        Ok(request.send().boxed().await.map_err(|error| failure(&error))?.job_run_id)
    }

    pub async fn state(&self, job_run: &str) -> Result<JobState> {
        let request = self.client.get_job_run().application_id(&self.settings.application).job_run_id(job_run);
        let job = match request.send().boxed().await {
            Ok(reply) => reply.job_run.ok_or_else(|| ApiError::unavailable("EMR Serverless described no job"))?,
            Err(error) if error.code() == Some("ResourceNotFoundException") => {
                return Ok(JobState::Ended { state: "unknown".to_owned(), details: describe_sdk_error(&error) });
            }
            Err(error) => return Err(failure(&error)),
        };
        Ok(match job.state {
            JobRunState::Success => JobState::Succeeded,
            JobRunState::Failed | JobRunState::Cancelled => {
                JobState::Ended { state: job.state.to_string(), details: job.state_details }
            }
            _ => JobState::Going,
        })
    }

    /// Asks for a job to be cancelled. A failure is only logged, since the job's timeout ends it too.
    pub async fn cancel(&self, job_run: &str) {
        let request = self.client.cancel_job_run().application_id(&self.settings.application).job_run_id(job_run);
        if let Err(error) = request.send().boxed().await {
            tracing::warn!(error = describe_sdk_error(&error), job_run, "a Spark job was not cancelled");
        }
    }

    /// The settings that must be made before Spark starts. The script makes those that decide the query's meaning.
    fn properties(&self, run: &SparkRun) -> HashMap<String, String> {
        let executors = (self.settings.cpus / CONCURRENT_RUNS / WORKER_CPUS).saturating_sub(1).max(1).to_string();
        let cpus = WORKER_CPUS.to_string();
        let mut properties = vec![
            ("spark.jars", DELTA_JARS),
            ("spark.driver.cores", &cpus),
            ("spark.driver.memory", WORKER_MEMORY),
            ("spark.executor.cores", &cpus),
            ("spark.executor.memory", WORKER_MEMORY),
            ("spark.emr-serverless.executor.disk", "200g"),
            ("spark.executor.instances", "1"),
            ("spark.dynamicAllocation.initialExecutors", "1"),
            ("spark.dynamicAllocation.maxExecutors", &executors),
            // Otherwise each write would try to delete the markers of the folders above the output.
            ("spark.hadoop.fs.s3a.directory.marker.retention", "keep"),
        ];
        if let Some(encryption) = &run.encryption {
            let algorithm = if encryption.is_dual_layer { "DSSE-KMS" } else { "SSE-KMS" };
            properties.push(("spark.hadoop.fs.s3a.encryption.algorithm", algorithm));
            properties.extend(encryption.key.as_deref().map(|key| ("spark.hadoop.fs.s3a.encryption.key", key)));
        }
        properties.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }
}

fn failure<E: std::error::Error + ProvideErrorMetadata>(error: &E) -> ApiError {
    let cause = format!("EMR Serverless: {}", describe_sdk_error(error));
    if is_refusal(error) { ApiError::misconfigured(cause) } else { ApiError::unavailable(cause) }
}
