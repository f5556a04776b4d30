import java.util.function.UnaryOperator;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.FunctionIdentifier;
import org.apache.spark.sql.catalyst.expressions.*;
import org.apache.spark.sql.catalyst.expressions.aggregate.Average;
import org.apache.spark.sql.catalyst.expressions.aggregate.Sum;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.trees.TreeNodeTag;
import org.apache.spark.sql.types.*;
import scala.Enumeration;
import scala.Option;
import scala.PartialFunction;
import scala.runtime.AbstractPartialFunction;

/** Turns a tree that was analysed with ANSI mode off into one that throws on a failing cast or an overflow. */
final class Strictness {
    private static final Enumeration.Value ANSI = EvalMode.ANSI();
    private static final Enumeration.Value LEGACY = EvalMode.LEGACY();
    private static final TreeNodeTag<Boolean> TRIED = new TreeNodeTag<>("tried");

    /** With ANSI mode off, try_to_timestamp and to_timestamp are the same node, so the former gets a mark. */
    static void markTryToTimestamp(SparkSession spark) {
        var registry = spark.sessionState().functionRegistry();
        var name = new FunctionIdentifier("try_to_timestamp");
        var builder = registry.lookupFunctionBuilder(name).get();
        registry.registerFunction(name, registry.lookupFunction(name).get(), arguments -> {
            Expression call = builder.apply(arguments);
            call.setTagValue(TRIED, true);
            return call;
        });
    }

    static Expression plain(Expression analysed) {
        return analysed.transformDown(rule(Strictness::replaced));
    }

    static Expression strict(Expression plain) {
        return plain.transformDown(rule(Strictness::tightened));
    }

    static LogicalPlan plain(LogicalPlan analysed) {
        return analysed.transformAllExpressionsWithSubqueries(rule(Strictness::replaced));
    }

    static LogicalPlan strict(LogicalPlan plain) {
        return plain.transformAllExpressionsWithSubqueries(rule(Strictness::tightened));
    }

    private static Expression replaced(Expression node) {
        if (!(node instanceof RuntimeReplaceable call)) {
            return node;
        }
        boolean tried = node instanceof ParseToTimestamp && node.getTagValue(TRIED).isDefined();
        if (tried && call.replacement() instanceof Cast cast) {
            return new Cast(cast.child(), cast.dataType(), cast.timeZoneId(), EvalMode.TRY());
        }
        return replaced(call.replacement());
    }

    private static Expression tightened(Expression node) {
        if (node instanceof Cast e && e.evalMode() == LEGACY && !isText(e.dataType())) {
            return e.getTagValue(TRIED).isDefined() ? e : strictCast(e);
        } else if (node instanceof Add e && e.evalMode() == LEGACY) {
            return new Add(e.left(), e.right(), ANSI);
        } else if (node instanceof Subtract e && e.evalMode() == LEGACY) {
            return new Subtract(e.left(), e.right(), ANSI);
        } else if (node instanceof Multiply e && e.evalMode() == LEGACY) {
            return new Multiply(e.left(), e.right(), ANSI);
        } else if (node instanceof Divide e && e.evalMode() == LEGACY && e.dataType() instanceof DecimalType) {
            return new Divide(e.left(), nullIfZero(e.right()), ANSI);
        } else if (node instanceof IntegralDivide e && e.evalMode() == LEGACY) {
            return integralDivide(e.left(), nullIfZero(e.right()));
        } else if (node instanceof Pmod e && e.evalMode() == LEGACY && e.dataType() instanceof DecimalType) {
            return new Pmod(e.left(), nullIfZero(e.right()), ANSI);
        } else if (node instanceof UnaryMinus e) {
            return new UnaryMinus(e.child(), true);
        } else if (node instanceof Abs e) {
            return new Abs(e.child(), true);
        } else if (node instanceof Round e) {
            return new Round(e.child(), e.scale(), true);
        } else if (node instanceof BRound e) {
            return new BRound(e.child(), e.scale(), true);
        } else if (node instanceof Conv e) {
            return new Conv(e.numExpr(), e.fromBaseExpr(), e.toBaseExpr(), true);
        } else if (node instanceof Sum e && e.evalMode() == LEGACY) {
            return new Sum(e.child(), ANSI);
        } else if (node instanceof Average e && e.evalMode() == LEGACY) {
            return new Average(e.child(), ANSI);
        }
        return node;
    }

    /** Text with a fraction is an integer only outside ANSI mode, so that cast is tried first. */
    private static Expression strictCast(Cast cast) {
        var strict = new Cast(cast.child(), cast.dataType(), cast.timeZoneId(), ANSI);
        if (!(cast.child().dataType() instanceof StringType && cast.dataType() instanceof IntegralType)) {
            return strict;
        }
        var tried = new Cast(cast.child(), cast.dataType(), cast.timeZoneId(), LEGACY);
        tried.setTagValue(TRIED, true);
        return new If(new IsNull(tried), strict, tried);
    }

    /** A cast to text cannot fail, and its strict form would write a decimal without its exponent. */
    private static boolean isText(DataType type) {
        return type instanceof ArrayType array ? isText(array.elementType()) : type instanceof StringType;
    }

    /** A strict division throws on zero too, which must stay null. */
    private static Expression nullIfZero(Expression divisor) {
        var type = divisor.dataType();
        var zero = new Cast(new Literal(0, DataTypes.IntegerType), type, Option.empty(), ANSI);
        return new If(new EqualTo(divisor, zero), new Literal(null, type), divisor);
    }

    /** Even in ANSI mode a quotient of decimals wraps around, so a strict cast checks that it fits a BIGINT. */
    private static Expression integralDivide(Expression left, Expression right) {
        var quotient = new IntegralDivide(left, right, ANSI);
        if (!(left.dataType() instanceof DecimalType)) {
            return quotient;
        }
        var rough = new Divide(asDouble(left), asDouble(right), ANSI);
        var fitted = new Cast(rough, DataTypes.LongType, Option.empty(), ANSI);
        return new If(new IsNull(fitted), new Literal(null, DataTypes.LongType), quotient);
    }

    private static Expression asDouble(Expression number) {
        return new Cast(number, DataTypes.DoubleType, Option.empty(), ANSI);
    }

    private static PartialFunction<Expression, Expression> rule(UnaryOperator<Expression> change) {
        return new AbstractPartialFunction<>() {
            @Override
            public boolean isDefinedAt(Expression node) {
                return true;
            }

            @Override
            public Expression apply(Expression node) {
                return change.apply(node);
            }
        };
    }
}
