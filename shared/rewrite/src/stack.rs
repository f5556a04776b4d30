//! Room on the stack for a view's plan, which is analyzed, translated and run by recursion as deep as it is.

use std::future::poll_fn;
use std::pin::pin;

/// This much is reserved, and only what is used takes memory.
const STACK_BYTES: usize = 256 << 20;

pub fn on_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(STACK_BYTES, work)
}

pub async fn polled_on_large_stack<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|context| on_large_stack(|| work.as_mut().poll(context))).await
}
