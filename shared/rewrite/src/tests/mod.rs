//! These tests check which rows or which refusal an expression, a policy or a view's query gives.

mod columns;
mod declarations;

mod filters_and_masks;
mod manual;
mod nested_nulls;
mod nested_types;
mod partitions;
#[path = "../../../expression/src/tests/recording.rs"]
mod recording;
mod replay;
mod scans;

mod support;
mod text_rules;
mod views;
