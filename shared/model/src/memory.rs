//! In-memory limits, scaled to the memory that Lambda gives the function.

use std::sync::OnceLock;

/// The template's default, in megabytes. No limit grows past its value at this size.
const FULL_SIZE: u64 = 3008;
/// From this size on, all caches and buffers fit at their full size, with room to spare.
const ROOM_FOR_BUFFERS: u64 = 1024;
/// The megabytes that the process, its caches and its buffers take in the smallest function that reads tables.
const RESERVED: u64 = 256;

/// A function's memory, in megabytes.
#[derive(Clone, Copy, serde::Serialize)]
pub struct Memory(u64);

static OF_PROCESS: OnceLock<Memory> = OnceLock::new();

impl Memory {
    /// Records the size that Lambda gave this process. A function calls it once, as it starts.
    pub fn set_for_process(megabytes: u64) {
        OF_PROCESS.get_or_init(|| Self(megabytes));
    }

    /// The memory of this process. Outside Lambda, as in the `headgate` command, every limit has its full size.
    pub fn of_process() -> Self {
        OF_PROCESS.get().copied().unwrap_or(Self(FULL_SIZE))
    }

    /// The size of a cache or buffer, which costs only speed when it is smaller than `full`.
    pub fn buffer(self, full: usize) -> usize {
        scaled(full, self.0, ROOM_FOR_BUFFERS)
    }

    /// The limit on what one request or job holds at once, which is `full` in a function of the full size.
    pub fn working_set(self, full: usize) -> usize {
        scaled(full, self.0.saturating_sub(RESERVED), FULL_SIZE - RESERVED)
    }
}

fn scaled(full: usize, megabytes: u64, needed: u64) -> usize {
    let share = full as u64 * megabytes.min(needed) / needed;
    (share as usize).max(1)
}

#[cfg(test)]
mod tests {
    use super::Memory;

    #[test]
    fn limits_shrink_with_the_memory_and_never_grow_past_their_full_size() {
        for (megabytes, buffer, working_set) in [
            (128, 125_000, 1),
            (512, 500_000, 93_023),
            (1023, 999_023, 278_706),
            (1024, 1_000_000, 279_069),
            (3007, 1_000_000, 999_636),
            (3008, 1_000_000, 1_000_000),
            (10_240, 1_000_000, 1_000_000),
        ] {
            let memory = Memory(megabytes);
            assert_eq!((memory.buffer(1_000_000), memory.working_set(1_000_000)), (buffer, working_set));
        }
    }
}
