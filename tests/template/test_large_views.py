"""These tests cover what LargeViews adds to the stack, and what the Spark jobs' role may do."""

import re

import pytest

from local.settings import ROOT
from support.oracles.iam.grants import grants_of
from support.stack.emr import ENDED, faults_in, model
from support.stack.parameters import stack_with
from support.stack.routes import function_roles

STORE = {"S3Endpoint": "https://minio.example.com", "S3Secret": "minio/key", "S3WorkBucket": "scratch"}
READS = {"s3:GetObject", "s3:ListBucket", "s3:ListBucketMultipartUploads", "s3:ListMultipartUploadParts", "kms:Decrypt"}


def with_spark(**parameters):
    return stack_with(LargeViews="true", **parameters)


def worker_variables(stack):
    return stack.resources["WorkerFunction"]["Properties"]["Environment"]["Variables"]


def test_by_default_nothing_of_spark_is_deployed():
    stack = stack_with()
    assert [name for name in stack.resources if "Spark" in name] == []
    assert worker_variables(stack)["HEADGATE_SPARK_APPLICATION"] == ""


def test_the_application_has_no_idle_capacity_and_the_caps_reach_it_and_the_worker():
    stack = with_spark(LargeViewCpus=32, LargeViewIntervalMinutes=5, LargeViewTimeoutMinutes=30)
    application = stack.only("AWS::EMRServerless::Application")
    assert "InitialCapacity" not in application and "NetworkConfiguration" not in application
    assert application["AutoStopConfiguration"] == {"Enabled": True, "IdleTimeoutMinutes": 1}
    assert application["MaximumCapacity"] == {"Cpu": "32 vCPU", "Memory": "320 GB"}
    names = ("CPUS", "INTERVAL_MINUTES", "TIMEOUT_MINUTES")
    assert [worker_variables(stack)[f"HEADGATE_SPARK_{name}"] for name in names] == ["32", "5", "30"]


def test_the_worker_knows_the_applications_queue():
    scheduler = with_spark().only("AWS::EMRServerless::Application")["SchedulerConfiguration"]
    code = "".join(path.read_text() for path in (ROOT / "shared/worker/src/spark").glob("*.rs"))
    assert re.findall(r"CONCURRENT_RUNS: u32 = (\d+)", code) == [str(scheduler["MaxConcurrentRuns"])]
    assert re.findall(r"LONGEST_DELAY: .*minutes\((\d+)", code) == [str(scheduler["QueueTimeoutMinutes"])]


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        (STORE, "S3Endpoint"),
        ({"LargeViewCpus": 15}, "LargeViewCpus"),
        ({"LargeViewCpus": 16.5}, "LargeViewCpus"),
        ({"LargeViewIntervalMinutes": -1}, "LargeViewIntervalMinutes"),
        ({"LargeViewTimeoutMinutes": 0}, "LargeViewTimeoutMinutes"),
        ({"LargeViewTimeoutMinutes": 1000}, "LargeViewTimeoutMinutes"),
    ],
)
def test_parameters_with_which_no_job_would_run_are_refused(parameters, named):
    with pytest.raises(ValueError, match=named):
        with_spark(**parameters)


def test_the_jobs_role_reads_the_data_buckets_and_writes_only_its_own_kind_of_copies():
    stack = with_spark(DataBuckets="first,second", DataKeys="key", IcebergPrefixes="first/iceberg")
    allowed = stack.allowed("SparkRole")
    outputs = {f"WorkBucket.Arn/{root}/*.spark*" for root in ("copies", "iceberg")}
    assert {resource for action, resource in allowed if action not in READS} == {*outputs, "key"}
    assert {action for action, resource in allowed if resource == "key"} == {"kms:Decrypt", "kms:GenerateDataKey"}
    assert {resource for action, resource in allowed if action == "s3:GetObject"} == {
        *outputs,
        *("arn:*:s3:::first/*", "arn:*:s3:::second/*", "WorkBucket.Arn/ledgers/spark/inputs/*"),
    }
    assert {action.partition(":")[0] for action, _ in with_spark().allowed("SparkRole")} == {"s3"}


def test_only_emr_serverless_in_this_account_takes_the_role_and_only_the_worker_gains_a_permission():
    before, after = stack_with(), with_spark()
    [trust] = after.resources["SparkRole"]["Properties"]["AssumeRolePolicyDocument"]["Statement"]
    assert trust["Principal"] == {"Service": "emr-serverless.amazonaws.com"}
    assert trust["Condition"] == {"StringEquals": {"aws:SourceAccount": after.parameters["AWS::AccountId"]}}
    roles = before.of_type("AWS::IAM::Role")
    gained = {grant[:3] for role in roles for grant in grants_of(after, role) - grants_of(before, role)}
    worker = function_roles()["worker"]
    assert gained == {
        (worker, "iam:PassRole", "SparkRole.Arn"),
        (worker, "emr-serverless:StartJobRun", "SparkApplication.Arn"),
        (worker, "emr-serverless:GetJobRun", "SparkApplication.Arn/jobruns/*"),
        (worker, "emr-serverless:CancelJobRun", "SparkApplication.Arn/jobruns/*"),
    }


def test_the_end_of_each_job_of_this_application_reaches_the_worker():
    stack = with_spark()
    rule = stack.resources["SparkJobRule"]["Properties"]
    assert rule["EventPattern"]["detail"] == {"applicationId": ["SparkApplication.ApplicationId"], "state": list(ENDED)}
    assert set(ENDED) < set(model().shape_for("JobRunState").enum)
    assert [target["Arn"] for target in rule["Targets"]] == ["WorkerFunction.Arn"]
    permission = stack.resources["SparkJobRulePermission"]["Properties"]
    assert (permission["FunctionName"], permission["SourceArn"]) == ("WorkerFunction", "SparkJobRule.Arn")


@pytest.mark.parametrize(
    "change", [{"clientToken": "a b"}, {"clientToken": "a" * 65}, {"mode": "QUICK"}, {"unknown": 1}, {"name": 1}]
)
def test_the_stand_in_refuses_a_request_that_the_model_does(change):
    shape = model().operation_model("StartJobRun").input_shape
    request = {"applicationId": "a", "clientToken": "t", "executionRoleArn": "arn:aws:iam::111122223333:role/r"}
    assert not faults_in(request, shape)
    assert faults_in(request | change, shape)
