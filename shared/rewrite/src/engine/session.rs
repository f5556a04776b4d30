//! DataFusion's settings for a view.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::prelude::SessionConfig;
use headgate_model::Memory;

/// A view's joins, sorts and aggregates may hold this much memory. Past it, sorts and aggregates spill to disk.
const MEMORY_BYTES: usize = 1536 << 20;
/// A view may spill this much, which is the worker's disk less the room for the view's sources and result.
const SPILL_BYTES: u64 = 5 << 30;

/// The optimizer's rules that a plan needs in order to run. Others would move an expression to rows that a condition
/// keeps from it.
const RULES: [&str; 5] = [
    "OutputRequirements",
    "EnsureRequirements",
    "CombinePartialFinalAggregate",
    "EnsureCooperative",
    "SanityCheckPlan",
];

pub fn session() -> Result<SessionState> {
    // With one partition, rows keep their order, so a sum of doubles comes out the same each time.
    let config = SessionConfig::new().with_target_partitions(1);
    // In the default pool, one operator can take all the memory and leave another too little to spill with.
    let pool = FairSpillPool::new(Memory::of_process().working_set(MEMORY_BYTES));
    let runtime = RuntimeEnvBuilder::new().with_memory_pool(Arc::new(pool)).with_max_temp_directory_size(SPILL_BYTES);
    let mut rules = PhysicalOptimizer::new().rules;
    rules.retain(|rule| RULES.contains(&rule.name()));
    let builder = SessionStateBuilder::new().with_config(config).with_runtime_env(runtime.build_arc()?);
    Ok(builder.with_physical_optimizer_rules(rules).build())
}
