"""The Spark job that computes one view. The worker uploads it, and gives it the URI of a specification.

It writes the view's rows under `rows/` in the output folder, and beside them a `report` of how it ended. Spark's
messages can quote a table's values, so none that arises over rows is printed or reported.
"""

from __future__ import annotations

import json
import re
import sys
from functools import reduce
from operator import or_
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException
from pyspark.java_gateway import ensure_callback_server_started
from pyspark.sql import Column, DataFrame, SparkSession, functions
from pyspark.sql.types import ArrayType, DataType, MapType, StructField, StructType

SETTINGS = {
    "spark.log.level": "OFF",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.catalogImplementation": "in-memory",
    # These give the SQL its meaning.
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "false",
    "spark.sql.caseSensitive": "false",
    "spark.sql.readSideCharPadding": "true",
    "spark.sql.variable.substitute": "false",
    "spark.sql.runSQLOnFiles": "false",
    # A source's filter would otherwise be copied to the other side of a join, where it can fail on that side's values.
    "spark.sql.constraintPropagation.enabled": "false",
    # This rule can drop the order by which a subquery's LIMIT chooses its rows.
    "spark.sql.optimizer.excludedRules": "org.apache.spark.sql.catalyst.optimizer.EliminateSorts",
    # A result must never be silently short. Parquet's own filters order NaN and -0.0 otherwise than Spark does.
    "spark.sql.parquet.filterPushdown": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    # A checksum file may be left from an earlier table.
    "spark.databricks.delta.readProtocolAndMetadataFromChecksum.enabled": "false",
    # A file that Spark wrote names its own calendar. Any other is in the proleptic one, as the result is.
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.parquet.compression.codec": "snappy",
    "spark.sql.adaptive.advisoryPartitionSizeInBytes": "256m",
    "spark.sql.adaptive.coalescePartitions.parallelismFirst": "false",
}
# The position of the argument that makes each kind of expression strict. It is a mode, or else a flag.
MODE_AT = {"Cast": 3, "Add": 2, "Subtract": 2, "Multiply": 2, "Sum": 1, "Average": 1}
FLAG_AT = {"UnaryMinus": 1, "Abs": 1, "Round": 2, "BRound": 2, "Conv": 3}
DIVISIONS = ("Divide", "IntegralDivide", "Pmod")
INTEGERS = ("byte", "short", "integer", "long")
NESTED = ("array", "map", "struct")
DECLARED_TEXT_TYPE = "__CHAR_VARCHAR_TYPE_STRING"
# The starts of the error classes, and the names of the exceptions, that tell where a failure's fault lies.
SQL_FAULT = re.compile(
    "CAST_|ARITHMETIC_|BINARY_ARITHMETIC_|NUMERIC_|INVALID_|DUPLICATED_MAP_KEY|NULL_MAP_KEY|SCALAR_SUBQUERY_"
    "|CANNOT_PARSE_|INCONSISTENT_BEHAVIOR_|(Spark)?(DateTime|Arithmetic|NumberFormat)|PatternSyntax"
)
TABLE_FAULT = re.compile("DELTA_|CANNOT_READ_FILE|(Spark)?FileNotFound|ParquetDecoding|Checksum")
LONGEST_CAUSE = 500


class Failure(Exception):
    """A failure whose cause has no value of a table. Its fault is `sql`, `table` or `other`."""

    def __init__(self, fault: str, cause: str) -> None:
        super().__init__(cause)
        self.fault = fault
        self.cause = cause[:LONGEST_CAUSE]


class Folder:
    """A folder in storage, which is reached through Hadoop."""

    def __init__(self, spark: SparkSession, uri: str) -> None:
        self.jvm = spark._jvm
        self.path = self.jvm.org.apache.hadoop.fs.Path(uri)
        self.files = self.path.getFileSystem(spark._jsc.hadoopConfiguration())

    def read(self, name: str) -> Any:
        stream = self.files.open(self.path.suffix(f"/{name}"))
        try:
            return json.loads(stream.readAllBytes())
        finally:
            stream.close()

    def write(self, name: str, document: dict[str, Any]) -> None:
        stream = self.files.create(self.path.suffix(f"/{name}"), True)
        stream.write(bytearray(json.dumps(document).encode()))
        stream.close()

    def parquet_files(self, name: str) -> list[str]:
        """The Parquet files in a folder of this one, in the order of the numbers of their parts."""
        names = [status.getPath().getName() for status in self.files.listStatus(self.path.suffix(f"/{name}"))]
        return sorted((name for name in names if name.endswith(".parquet")), key=lambda name: (len(name), name))


class StrictMode:
    """A rule for Catalyst that makes casts and arithmetic fail where they would give a null or wrap around."""

    def __init__(self, spark: SparkSession) -> None:
        self.gateway = spark.sparkContext._gateway
        self.expressions = spark._jvm.org.apache.spark.sql.catalyst.expressions
        self.strict = self.expressions.EvalMode.ANSI()
        self.settled = spark._jvm.org.apache.spark.sql.catalyst.trees.TreeNodeTag("settled")

    def applyOrElse(self, expression: Any, _: Any) -> Any:
        kind = expression.nodeName()
        if kind in FLAG_AT:
            return self.with_argument(expression, FLAG_AT[kind], True)
        # TRY_CAST and the try_ functions have a mode of their own, which stays.
        if kind not in (*MODE_AT, *DIVISIONS) or expression.evalMode().toString() != "LEGACY":
            return expression
        if kind in DIVISIONS:
            return self.strict_division(expression)
        if kind == "Cast":
            return self.strict_cast(expression)
        return self.with_argument(expression, MODE_AT[kind], self.strict)

    def strict_cast(self, cast: Any) -> Any:
        # A cast to text cannot fail, and the strict one would write a small decimal without its exponent.
        if cast.dataType().typeName() == "string" or cast.getTagValue(self.settled).isDefined():
            return cast
        if cast.child().dataType().typeName() in NESTED:
            return self.cast_by_members(cast)
        strict = self.with_argument(cast, MODE_AT["Cast"], self.strict)
        if cast.child().dataType().typeName() != "string" or cast.dataType().typeName() not in INTEGERS:
            return strict
        # Text with a fraction is an integer only outside ANSI mode, so that cast is tried first.
        tried = self.settle(self.with_argument(cast, MODE_AT["Cast"], cast.evalMode()))
        return self.expressions.If(self.expressions.IsNull(tried), strict, tried)

    def cast_by_members(self, cast: Any) -> Any:
        """Casts each element, value or field by itself. The rule then comes to those casts as to any other."""
        make, value, source, target = self.expressions, cast.child(), cast.child().dataType(), cast.dataType()
        if source.catalogString() == target.catalogString():
            return cast

        def member(of: Any, data_type: Any) -> Any:
            return make.Cast(of, data_type, cast.timeZoneId(), cast.evalMode())

        if source.typeName() == "array":
            element = self.variable(source.elementType(), source.containsNull())
            members = make.ArrayTransform(value, self.function([element], member(element, target.elementType())))
        elif source.typeName() == "map":
            key, entry = (
                self.variable(source.keyType(), False),
                self.variable(source.valueType(), source.valueContainsNull()),
            )
            members = make.TransformValues(value, self.function([key, entry], member(entry, target.valueType())))
            if target.keyType().typeName() != "string":
                return self.with_argument(member(members, target), MODE_AT["Cast"], self.strict)
        else:
            named = []
            for index, field in enumerate(target.fields()):
                own = make.GetStructField(value, index, self.gateway.jvm.scala.Option.empty())
                named += [functions.lit(field.name())._jc.expr(), member(own, field.dataType())]
            fields = make.CreateNamedStruct(self.gateway.jvm.PythonUtils.toSeq(named))
            members = make.If(make.IsNull(value), make.Literal(None, fields.dataType()), fields)
        return self.settle(member(members, target))

    def settle(self, cast: Any) -> Any:
        """Marks a cast that is to stay as it is."""
        cast.setTagValue(self.settled, True)
        return cast

    def variable(self, data_type: Any, is_nullable: bool) -> Any:
        holder = self.gateway.jvm.java.util.concurrent.atomic.AtomicReference()
        identity = self.expressions.NamedExpression.newExprId()
        return self.expressions.NamedLambdaVariable("member", data_type, is_nullable, identity, holder)

    def function(self, variables: list[Any], body: Any) -> Any:
        return self.expressions.LambdaFunction(body, self.gateway.jvm.PythonUtils.toSeq(variables), False)

    def strict_division(self, division: Any) -> Any:
        """A strict division also fails on a divisor of zero, so that becomes a null first."""
        divisor = division.right()
        if not divisor.dataType().typeName().startswith(("decimal", "long")):
            return division
        literal = self.expressions.Literal
        is_zero = self.expressions.EqualTo(divisor, literal.default(divisor.dataType()))
        guarded = self.expressions.If(is_zero, literal(None, divisor.dataType()), divisor)
        return self.with_argument(self.with_argument(division, 1, guarded), 2, self.strict)

    def with_argument(self, expression: Any, position: int, value: Any) -> Any:
        arguments = self.gateway.new_array(self.gateway.jvm.Object, expression.productArity())
        for index in range(len(arguments)):
            arguments[index] = value if index == position else expression.productElement(index)
        copy = expression.makeCopy(arguments)
        # The strict mode lacks a few casts, such as that of a timestamp to a boolean.
        return copy if copy.resolved() else expression

    class Java:
        implements = ("scala.PartialFunction",)


def strictly(spark: SparkSession, rows: DataFrame) -> DataFrame:
    """Takes rows that were analysed with ANSI mode off, and makes a failing cast or an overflow an error."""
    ensure_callback_server_started(spark.sparkContext._gateway)
    plan = rows._jdf.queryExecution().analyzed().transformAllExpressionsWithSubqueries(StrictMode(spark))
    return DataFrame(spark._jvm.org.apache.spark.sql.Dataset.ofRows(spark._jsparkSession, plan), spark)


def column(name: str) -> Column:
    return functions.col("`" + name.replace("`", "``") + "`")


def bare(data_type: DataType) -> DataType:
    """The type with every part nullable, so that any value of its kind can be cast to it, and without metadata."""
    if isinstance(data_type, StructType):
        return StructType([StructField(field.name, bare(field.dataType)) for field in data_type.fields])
    if isinstance(data_type, ArrayType):
        return ArrayType(bare(data_type.elementType))
    if isinstance(data_type, MapType):
        return MapType(bare(data_type.keyType), bare(data_type.valueType))
    return data_type


def as_field(value: Column, field: StructField) -> Column:
    """Gives a value the field's name and type. The metadata of a source's column must not reach a footer."""
    # The optimiser drops an alias whose metadata is empty, and the source's then shows.
    return value.cast(bare(field.dataType)).alias(field.name, metadata={"headgate": True})


def masked(value: Column, field: StructField) -> Column:
    """Gives a mask's value the name and type of its column. That of a `CHAR` column is padded, and compares as one."""
    declared = field.metadata.get(DECLARED_TEXT_TYPE, "")
    if not (found := re.fullmatch(r"char\((\d+)\)", declared)):
        return as_field(value, field)
    text, length = value.cast("string"), int(found[1])
    padded = functions.when(functions.length(text) < length, functions.rpad(text, length, " ")).otherwise(text)
    return padded.alias(field.name, metadata={DECLARED_TEXT_TYPE: declared})


def listed_files(spark: SparkSession, source: dict[str, Any]) -> Any:
    """The files that the worker has listed, as Delta's `AddFile`s. It refuses any outside the registered locations."""
    encoder = spark._jvm.org.apache.spark.sql.delta.implicits.package.addFileEncoder()
    files = spark._jvm.java.util.ArrayList()

    def is_inside(path: Column) -> Column:
        under_a_root = reduce(or_, (path.startswith(root) for root in source["roots"]))
        return under_a_root & ~path.rlike(r"(?i)(/|%2F)(\.|%2E){1,2}(/|%2F|$)")

    if source["file_lists"]:
        schema = StructType.fromJson(json.loads(encoder.schema().json()))
        listed = spark.read.schema(schema).json(source["file_lists"], mode="FAILFAST")
        vector = functions.col("deletionVector")
        has_sound_vector = vector.isNull() | (vector.storageType == "i") | is_inside(vector.pathOrInlineDv)
        sound = listed.where(is_inside(functions.col("path")) & has_sound_vector)
        files = getattr(sound._jdf, "as")(encoder).collectAsList()
    if files.size() != source["file_count"]:
        raise Failure("table", "a list of files is short, or names one outside the registered locations")
    return spark._jvm.PythonUtils.toSeq(files)


def read_source(spark: SparkSession, source: dict[str, Any]) -> DataFrame:
    """The rows of the listed files. The log gives only the schema, at the pinned version."""
    jvm = spark._jvm
    nothing = jvm.scala.Option.empty()
    log = jvm.org.apache.spark.sql.delta.DeltaLog.forTable(spark._jsparkSession, source["location"])
    snapshot = log.getSnapshotAt(source["version"], nothing, nothing)
    if snapshot.metadata().id() != source["table_id"]:
        raise Failure("table", "a source was replaced by another table after the job was submitted")
    return DataFrame(log.createDataFrame(snapshot, listed_files(spark, source), False, nothing), spark)


def under_policy(spark: SparkSession, rows: DataFrame, source: dict[str, Any], values: dict[str, str]) -> DataFrame:
    """The rows and values that the source's policy shows. Its conditions and masks all see the unmasked values."""

    def select(text: str) -> DataFrame:
        rows.createOrReplaceTempView("unrestricted")
        selected = spark.sql(text, values)
        spark.catalog.dropTempView("unrestricted")
        return selected

    if source["conditions"]:
        rows = select("SELECT * FROM unrestricted WHERE " + " AND ".join(f"({each})" for each in source["conditions"]))
        # The optimiser moves no expression below an observation, so none that follows can fail on a hidden row.
        rows = rows.observe(source["name"], functions.count(functions.lit(1)))
    if not source["masks"]:
        return rows
    fields = rows.schema.fields
    masks = {name: f"headgate_mask_{number}" for number, name in enumerate(source["masks"])}
    computed = ", ".join(f"({source['masks'][name]}) AS {alias}" for name, alias in masks.items())
    shown = [masked(column(masks[each.name]), each) if each.name in masks else column(each.name) for each in fields]
    return select(f"SELECT *, {computed} FROM unrestricted").select(shown)


def plan_view(spark: SparkSession, specification: dict[str, Any]) -> DataFrame:
    values = specification["parameters"]
    sources = [(source, read_source(spark, source)) for source in specification["sources"]]
    try:
        for source, rows in sources:
            under_policy(spark, rows, source, values).createOrReplaceTempView(source["name"])
        declared = [as_field(column(each.name), each) for each in StructType.fromJson(specification["schema"])]
        rows = spark.sql(specification["query"], values).select(declared)
        # Files of even size say nothing of the sources' files, and so of hidden rows.
        return strictly(spark, rows if specification["is_ordered"] else rows.hint("rebalance"))
    except AnalysisException as error:
        # No row has been read, so the message is about SQL and types. Its later lines have the plan.
        raise Failure("sql", str(error).strip().partition("\n")[0]) from None


def failure_of(error: Exception) -> Failure:
    """Describes an error by the names of its exceptions and by Spark's error classes, and never by a message."""
    if isinstance(error, Failure):
        return error
    names: list[str] = []
    cause = error.java_exception if isinstance(error, Py4JJavaError) else getattr(error, "_origin", None)
    while cause is not None and len(names) < 20:
        has_class = any(method.getName() == "getErrorClass" for method in cause.getClass().getMethods())
        error_class = cause.getErrorClass() if has_class else ""
        is_telling = error_class and re.fullmatch(r"[A-Z][A-Z0-9_.]*", error_class)
        names.append(error_class if is_telling else cause.getClass().getSimpleName())
        cause = cause.getCause()
    is_of_table = any(map(TABLE_FAULT.match, names))
    is_of_sql = any(map(SQL_FAULT.match, names))
    fault = "table" if is_of_table else "sql" if is_of_sql else "other"
    return Failure(fault, ", from ".join(dict.fromkeys(names)) or type(error).__name__)


def compute(spark: SparkSession, uri: str) -> bool:
    """Computes the view that the specification at this URI describes, and returns whether that succeeded."""
    inputs, _, name = uri.rpartition("/")
    specification = Folder(spark, inputs).read(name)
    output = Folder(spark, specification["output"])
    output.write("report", {"state": "started"})
    try:
        plan_view(spark, specification).write.parquet(f"{specification['output']}rows", mode="overwrite")
        report = {"state": "succeeded", "files": output.parquet_files("rows")}
    except Exception as error:
        failure = failure_of(error)
        report = {"state": "failed", "fault": failure.fault, "cause": failure.cause}
    output.write("report", report)
    return report["state"] == "succeeded"


def main() -> None:
    spark = SparkSession.Builder().config(map=SETTINGS).getOrCreate()
    try:
        has_succeeded = compute(spark, sys.argv[1])
    finally:
        spark.stop()
    sys.exit(0 if has_succeeded else 1)


if __name__ == "__main__":
    main()
