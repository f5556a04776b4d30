/** Says that a case has no answer worth recording, and why. */
final class Unsettled extends RuntimeException {
    Unsettled(String reason) {
        super(reason);
    }

    /** A failure that comes from a defect in Spark is no part of its meaning. */
    static void throwIfDefect(Throwable failure) {
        for (var cause = failure; cause != null; cause = cause.getCause()) {
            if (cause instanceof Unsettled unsettled) {
                throw unsettled;
            }
            boolean internal = String.valueOf(cause.getMessage()).contains("INTERNAL_ERROR");
            if (internal
                    || cause instanceof NullPointerException
                    || cause instanceof ArrayIndexOutOfBoundsException
                    || cause instanceof ClassCastException
                    || cause instanceof scala.MatchError) {
                throw new Unsettled("Spark broke down: " + cause);
            }
        }
    }
}
