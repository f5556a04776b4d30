//! These tests check which rows or which refusal an expression, a policy or a view's query gives.

mod columns;
mod declarations;
mod expressions;
mod filters_and_masks;
mod nested_nulls;
mod partitions;
mod subqueries;
mod support;
mod views;
