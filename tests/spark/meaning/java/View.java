import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.CommandExecutionMode;
import org.apache.spark.sql.execution.QueryExecution;

/** Runs a view's query as it is for its rows, and once more in its strict form to see whether that fails. */
final class View {
    static Map<String, Object> answer(SparkSession spark, String query) {
        QueryExecution execution;
        try {
            execution = spark.sql(query).queryExecution();
        } catch (Exception refusal) {
            return Map.of("refused", String.valueOf(refusal.getMessage()));
        }
        var schema = execution.analyzed().schema();
        var columns = Stream.of(schema.fields()).map(field -> List.of(field.name(), field.dataType().catalogString())).toList();
        try {
            var rows = Stream.of(execution.executedPlan().executeCollect()).map(row -> Values.fields(row, schema)).toList();
            var plain = Strictness.plain(execution.analyzed());
            var strict = Strictness.strict(plain);
            if (!strict.equals(plain)) {
                // A second analysis would refuse the casts that ANSI mode does not have.
                strict.setAnalyzed();
                spark.sessionState().executePlan(strict, CommandExecutionMode.ALL()).executedPlan().executeCollect();
            }
            return Map.of("columns", columns, "rows", rows);
        } catch (Exception failure) {
            Unsettled.throwIfDefect(failure);
            return Map.of("columns", columns, "error", String.valueOf(failure.getMessage()));
        }
    }
}
