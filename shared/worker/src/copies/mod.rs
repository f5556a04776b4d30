//! Restricted tables and views. The worker prepares a listing of the files that a policy allows, and writes copies where
//! it must. `file_copier` makes each copy.

mod companions;
mod copier;
mod crossing_updates;
mod fan_out;
mod file_copier;
mod file_judge;
mod local_view;
mod measure;
mod parts;
mod prepare;
mod snapshot;
mod stage;
mod verify;
mod view;
mod window;

pub use copier::{Copier, CopyJob, worker_wait};
pub use fan_out::{CopyPart, PendingCopies};
pub use file_copier::FileCopier;
pub use file_judge::{FileJudge, Judgement, SourceFile};
pub use local_view::{compute_view, is_too_large};
pub use measure::{Measurer, plan_query};
pub use parts::{Assist, AssistEvent, Part, PartKind, Parts, work_on_parts};
pub use prepare::prepare_copies;
pub use stage::stage;
pub use verify::visit_files;
