import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.analysis.UnresolvedAlias;
import org.apache.spark.sql.catalyst.expressions.*;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.execution.CommandExecutionMode;
import scala.Option;
import scala.collection.JavaConverters;

/** Evaluates expressions over each row of one table, so that a row that fails leaves the others their values. */
final class Table {
    private static final Object ERROR = Map.of("error", true);

    private final SparkSession spark;
    private final LogicalPlan plan;
    private final List<InternalRow> rows;

    Table(SparkSession spark, String name) {
        var execution = spark.table(name).queryExecution();
        this.spark = spark;
        this.plan = execution.analyzed();
        // Spark reads past the end of a packed array for some indexes, which would end the process.
        var unpack = SafeProjection.create(plan.schema());
        this.rows = Stream.of(execution.executedPlan().executeCollect()).map(row -> unpack.apply(row).copy()).toList();
    }

    List<List<Object>> rows() {
        return rows.stream().map(row -> Values.fields(row, plan.schema())).toList();
    }

    Map<String, Object> answer(String sql) {
        Expression analysed;
        try {
            analysed = analyse(sql);
        } catch (Exception refusal) {
            return Map.of("refused", String.valueOf(refusal.getMessage()));
        }
        var attributes = org.apache.spark.sql.catalyst.expressions.package$.MODULE$.AttributeSeq(plan.output());
        var plain = BindReferences.bindReference(Strictness.plain(analysed), attributes, false);
        var strict = Strictness.strict(plain);
        var values = new ArrayList<>();
        for (var row : rows) {
            // A node that builds a map keeps the entries of a row that failed, so each row gets new nodes.
            requireWholeCharacters(plain.clone(), row);
            values.add(outcome(plain.clone(), strict.clone(), row));
        }
        return Map.of("type", analysed.dataType().catalogString(), "values", values);
    }

    private Expression analyse(String sql) throws Exception {
        var parsed = spark.sessionState().sqlParser().parseExpression("(" + sql + "\n)");
        var list = JavaConverters.asScalaBuffer(List.<NamedExpression>of(new UnresolvedAlias(parsed, Option.empty())));
        var select = new Project(list.toList(), plan);
        var analysed = (Project) spark.sessionState().executePlan(select, CommandExecutionMode.ALL()).analyzed();
        var column = (Expression) analysed.projectList().head();
        return column instanceof Alias alias ? alias.child() : column;
    }

    private static Object outcome(Expression plain, Expression strict, InternalRow row) {
        try {
            var value = Values.of(plain.eval(row), plain.dataType());
            if (!Objects.equals(value, Values.of(strict.eval(row), plain.dataType()))) {
                throw new Unsettled("The strict form gives another value than " + value + ".");
            }
            return value;
        } catch (Exception failure) {
            Unsettled.throwIfDefect(failure);
            return ERROR;
        }
    }

    /**
     * Rules out a tree in which any part makes invalid UTF-8 or cuts a surrogate pair in two. Java writes each half of
     * such a pair as a question mark. Gives the node's value as text.
     */
    private static String requireWholeCharacters(Expression node, InternalRow row) {
        var inputs = new ArrayList<String>();
        for (var child : JavaConverters.seqAsJavaList(node.children())) {
            inputs.add(requireWholeCharacters(child, row));
        }
        String output;
        try {
            output = node.dataType().catalogString().contains("string") ? "" + Values.of(node.eval(row), node.dataType()) : "";
        } catch (Unsettled invalid) {
            throw invalid;
        } catch (Exception | AssertionError failure) {
            return "";
        }
        var subject = inputs.isEmpty() ? "" : inputs.get(0);
        if (output.contains("?") && !subject.contains("?") && subject.codePoints().anyMatch(Character::isSupplementaryCodePoint)) {
            throw new Unsettled("A surrogate pair may have been cut in two.");
        }
        return output;
    }
}
