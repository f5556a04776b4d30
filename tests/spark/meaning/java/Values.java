import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.*;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.types.*;
import org.apache.spark.unsafe.types.UTF8String;
import scala.Option;

/** Writes Spark's values as the recorded files hold them. */
final class Values {
    static Object of(Object value, DataType type) {
        if (value == null) {
            return null;
        } else if (value instanceof byte[] bytes) {
            return HexFormat.of().formatHex(bytes);
        } else if (value instanceof UTF8String text) {
            if (!UTF8String.fromString(text.toString()).equals(text)) {
                throw new Unsettled("A text is not valid UTF-8.");
            }
            return text.toString();
        } else if (type instanceof ArrayType array) {
            return elements((ArrayData) value, array.elementType());
        } else if (type instanceof MapType map) {
            return entries((MapData) value, map);
        } else if (type instanceof StructType struct) {
            return fields((InternalRow) value, struct);
        }
        var cast = new Cast(new BoundReference(0, type, true), DataTypes.StringType, Option.apply("UTC"), EvalMode.LEGACY());
        return cast.eval(new GenericInternalRow(new Object[] {value})).toString();
    }

    static List<Object> fields(InternalRow row, StructType struct) {
        var values = new ArrayList<>();
        for (int i = 0; i < struct.size(); i++) {
            var type = struct.fields()[i].dataType();
            values.add(row.isNullAt(i) ? null : of(row.get(i, type), type));
        }
        return values;
    }

    private static List<Object> elements(ArrayData array, DataType type) {
        var values = new ArrayList<>();
        for (int i = 0; i < array.numElements(); i++) {
            values.add(array.isNullAt(i) ? null : of(array.get(i, type), type));
        }
        return values;
    }

    private static List<Object> entries(MapData map, MapType type) {
        var keys = elements(map.keyArray(), type.keyType());
        var values = elements(map.valueArray(), type.valueType());
        var entries = new ArrayList<>();
        for (int i = 0; i < keys.size(); i++) {
            entries.add(Arrays.asList(keys.get(i), values.get(i)));
        }
        return entries;
    }
}
