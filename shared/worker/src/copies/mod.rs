//! Restricted tables and views. The worker prepares a listing of the files that a policy allows, and writes copies where
//! it must. `file_copier` makes each copy.

mod copier;
mod fan_out;
mod file_copier;
mod prepare;
mod snapshot;
mod stage;
mod view;
mod window;

pub use copier::{Copier, worker_wait};
pub use fan_out::{Assist, AssistEvent, work_on_parts};
pub use prepare::prepare_copies;
pub use stage::stage;
pub use view::compute_view;
