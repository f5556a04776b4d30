//! The two kinds of cast.

/// What a cast does with a value that does not fit.
#[derive(Clone, Copy, PartialEq)]
pub enum CastMode {
    /// It fails, where Spark outside ANSI mode would give a null or wrap around.
    Strict,
    /// It gives a null, as `TRY_CAST` does.
    Try,
}
