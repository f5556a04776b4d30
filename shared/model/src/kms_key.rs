//! The KMS key of an object, which whatever is made from that object inherits.

use crate::error::{ApiError, ErrorKind, Result};

/// A `KmsKey` says how an object is encrypted under SSE-KMS or DSSE-KMS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KmsKey {
    /// The key as the store names it, which on AWS is its ARN. A store with one key may name none.
    pub id: Option<String>,
    /// The region of the object's bucket, and so of the key.
    pub region: String,
    /// Whether the object has the two layers of DSSE-KMS.
    pub is_dual_layer: bool,
    pub uses_bucket_key: bool,
}

impl KmsKey {
    /// Returns the key for an object in a bucket of `region`. Only a multi-Region key has a replica in another region.
    pub fn in_region(&self, region: &str) -> Result<Self> {
        if region == self.region {
            return Ok(self.clone());
        }
        let id = self.id.as_deref().unwrap_or_default();
        match Vec::from_iter(id.split(':'))[..] {
            ["arn", partition, "kms", _, account, name] if name.starts_with("key/mrk-") => {
                let replica = format!("arn:{partition}:kms:{region}:{account}:{name}");
                Ok(Self { id: Some(replica), region: region.to_owned(), ..self.clone() })
            }
            _ => {
                let message = "The table cannot be shared in this way, since its KMS key does not serve the region \
                               in which the server writes its files.";
                Err(ApiError::new(ErrorKind::Unsupported, message).because(format!(
                    "the key {id} serves only {own}. Encrypt the table with a multi-Region key that has a replica in \
                     {region} and list both in DataKeys, or share it from a stack in {own}",
                    own = self.region
                )))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(id: &str, region: &str) -> KmsKey {
        KmsKey { id: Some(id.to_owned()), region: region.to_owned(), is_dual_layer: true, uses_bucket_key: false }
    }

    #[test]
    fn any_key_serves_its_own_region() {
        for id in ["arn:aws:kms:eu-west-1:111122223333:key/1234", "arn:aws:kms:minio", "a-name"] {
            assert_eq!(key(id, "eu-west-1").in_region("eu-west-1"), Ok(key(id, "eu-west-1")));
        }
    }

    #[test]
    fn a_multi_region_key_gives_its_replica() {
        let replica = |region| key(&format!("arn:aws-cn:kms:{region}:111122223333:key/mrk-12"), region);
        assert_eq!(replica("cn-north-1").in_region("cn-northwest-1"), Ok(replica("cn-northwest-1")));
    }

    #[test]
    fn another_key_is_refused_and_named_only_to_the_provider() {
        for id in ["arn:aws:kms:eu-west-1:111122223333:key/1234", "mrk-1234"] {
            let error = key(id, "eu-west-1").in_region("us-east-1").unwrap_err();
            assert!(error.is_permanent() && !error.message.contains("1234"));
            let cause = error.cause.unwrap();
            assert!(cause.contains(id) && cause.contains("replica in us-east-1"), "{cause}");
        }
    }
}
