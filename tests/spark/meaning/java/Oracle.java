import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.spark.sql.SparkSession;

/** Answers each line of JSON on its standard input with one on its standard output, until the input ends. */
public final class Oracle {
    private final SparkSession spark = SparkSession.builder().getOrCreate();
    private Table table;

    public static void main(String[] arguments) throws Exception {
        var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var replies = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err);
        var json = new ObjectMapper();
        var oracle = new Oracle();
        try {
            SparkSession.setActiveSession(oracle.spark);
            Strictness.markTryToTimestamp(oracle.spark);
            for (String line; (line = requests.readLine()) != null; ) {
                replies.println(json.writeValueAsString(oracle.reply(json.readTree(line))));
            }
        } finally {
            oracle.spark.stop();
        }
    }

    private Map<String, Object> reply(JsonNode request) {
        try {
            if (request.has("sql")) {
                return table.answer(request.get("sql").asText());
            } else if (request.has("query")) {
                return View.answer(spark, request.get("query").asText());
            }
        } catch (Unsettled unsettled) {
            return Map.of("unsettled", unsettled.getMessage());
        }
        request.get("statements").forEach(statement -> spark.sql(statement.asText()));
        table = new Table(spark, request.get("table").asText());
        return Map.of("rows", table.rows());
    }
}
