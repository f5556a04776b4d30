//! The IAM policy that narrows the jobs' role to one job's tables, inputs and output.

use headgate_model::Prefix;
use serde_json::json;

/// The limit of EMR Serverless on the characters in an execution policy.
const LONGEST_POLICY: usize = 2048;

/// Writes the policy, or returns `None` if it would be too long. The job then has its role's permissions. `inputs` and
/// `output` are keys in the work bucket.
pub fn execution_policy(tables: &[&Prefix], work_bucket: &str, inputs: &str, output: &str) -> Option<String> {
    // Hadoop asks whether there is an object with a folder's name before it takes it for a folder.
    let with_contents = |bucket: &str, folder: &str| {
        [arn_of(bucket, folder.trim_end_matches('/')), format!("{}*", arn_of(bucket, folder))]
    };
    let mut readable = Vec::from_iter(tables.iter().flat_map(|table| with_contents(table.bucket(), table.path())));
    readable.push(format!("{}*", arn_of(work_bucket, inputs)));
    // The role names the buckets that may be listed, the actions on the output, and the keys.
    let policy = json!({"Version": "2012-10-17", "Statement": [
        {"Effect": "Allow", "Action": ["s3:GetObject"], "Resource": readable},
        {"Effect": "Allow", "Action": ["s3:*"], "Resource": with_contents(work_bucket, output)},
        {"Effect": "Allow", "Action": ["s3:ListBucket*"], "Resource": ["arn:*:s3:::*"]},
        {"Effect": "Allow", "Action": ["kms:Decrypt", "kms:GenerateDataKey"], "Resource": ["*"]},
    ]});
    Some(policy.to_string()).filter(|policy| policy.len() <= LONGEST_POLICY)
}

/// The ARN of a key. A character that a policy cannot hold matches any one.
fn arn_of(bucket: &str, key: &str) -> String {
    let spelled = |c: char| match c {
        '*' | '?' | '$' => format!("${{{c}}}"),
        ' '..='ÿ' => c.to_string(),
        _ => "?".to_owned(),
    };
    format!("arn:*:s3:::{bucket}/{}", String::from_iter(key.chars().map(spelled)))
}

#[test]
fn a_table_is_named_exactly_and_too_many_give_no_policy() {
    assert_eq!(arn_of("lake", "a*/é表$/"), "arn:*:s3:::lake/a${*}/é?${$}/");
    let table = Prefix::parse(&format!("s3://lake/{}", "a".repeat(100))).unwrap();
    assert!(execution_policy(&[&table; 5], "work", "in/", "out/").is_some());
    assert!(execution_policy(&[&table; 10], "work", "in/", "out/").is_none());
}
