//! Code snippets that read a share from each Iceberg client. They name the profile's fields and hold none of its
//! values.

use headgate_model::Authentication;

const PYICEBERG: &str = r#"# pip install "pyiceberg[pyarrow]"
import json
from pyiceberg.catalog.rest import RestCatalog

profile = json.load(open("config.share"))
catalog = RestCatalog("shared", warehouse="<share>",
    uri=profile["icebergEndpoint"],
    @CREDENTIALS@)
# Select each partition column that you filter on.
scan = catalog.load_table("<schema>.<table>").scan()
rows = scan.to_arrow_batch_reader().read_all()"#;

const DUCKDB: &str = "CREATE SECRET (TYPE iceberg,
    @CREDENTIALS@);
ATTACH '<share>' AS shared
    (TYPE iceberg, ENDPOINT '<icebergEndpoint>');
SELECT * FROM shared.<schema>.<table>;";

const SPARK: &str = "# With iceberg-spark-runtime and iceberg-aws-bundle
spark.sql.catalog.shared org.apache.iceberg.spark.SparkCatalog
spark.sql.catalog.shared.type rest
spark.sql.catalog.shared.uri <icebergEndpoint>
spark.sql.catalog.shared.warehouse <share>
spark.sql.catalog.shared.cache-enabled false
@CREDENTIALS@";

const SNOWFLAKE: &str = "CREATE CATALOG INTEGRATION shared
  CATALOG_SOURCE = ICEBERG_REST TABLE_FORMAT = ICEBERG
  REST_CONFIG = (CATALOG_URI = '<icebergEndpoint>'
    CATALOG_NAME = '<share>'
    ACCESS_DELEGATION_MODE = VENDED_CREDENTIALS)
  REST_AUTHENTICATION = (@CREDENTIALS@)
  ENABLED = TRUE;
CREATE ICEBERG TABLE <table> CATALOG = shared
  CATALOG_NAMESPACE = '<schema>' CATALOG_TABLE_NAME = '<table>'
  AUTO_REFRESH = TRUE;";

/// Returns the name and the snippet of each Iceberg client.
pub fn iceberg(authentication: Authentication) -> [(&'static str, String); 4] {
    let clients = [
        (
            "PyIceberg",
            PYICEBERG,
            r#"token=profile["bearerToken"]"#,
            "credential=\"{clientId}:{clientSecret}\".format(**profile),\n    **{\"oauth2-server-uri\": profile[\"tokenEndpoint\"]}",
        ),
        (
            "DuckDB",
            DUCKDB,
            "TOKEN '<bearerToken>'",
            "CLIENT_ID '<clientId>', CLIENT_SECRET '<clientSecret>',\n    OAUTH2_SERVER_URI '<tokenEndpoint>'",
        ),
        (
            "Spark with Iceberg",
            SPARK,
            "spark.sql.catalog.shared.token <bearerToken>",
            "spark.sql.catalog.shared.credential <clientId>:<clientSecret>\n\
             spark.sql.catalog.shared.oauth2-server-uri <tokenEndpoint>\n\
             spark.sql.catalog.shared.token-exchange-enabled false",
        ),
        (
            "Snowflake",
            SNOWFLAKE,
            "TYPE = BEARER\n    BEARER_TOKEN = '<bearerToken>'",
            "TYPE = OAUTH\n    OAUTH_TOKEN_URI = '<tokenEndpoint>'\n    OAUTH_CLIENT_ID = '<clientId>'\n    \
             OAUTH_CLIENT_SECRET = '<clientSecret>'\n    OAUTH_ALLOWED_SCOPES = ('catalog')",
        ),
    ];
    clients.map(|(name, snippet, token, oauth)| {
        (name, snippet.replace("@CREDENTIALS@", if authentication == Authentication::Oauth { oauth } else { token }))
    })
}
