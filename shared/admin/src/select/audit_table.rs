//! This module serves `system.access.audit`, reading only the span of time that the query's filters allow.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use datafusion::arrow::datatypes::{DataType, SchemaRef, TimeUnit};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Between, BinaryExpr, Expr, Operator, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{TryStreamExt, stream};
use headgate_audit::{AuditTrail, schema};
use headgate_model::TimeRange;

use super::databricks::DATE_FUNCTION;
use super::error::external;

/// An `AuditTable` presents the audit trail to DataFusion: the records in its Delta table and those still in DynamoDB.
pub struct AuditTable(pub AuditTrail);

#[async_trait]
impl TableProvider for AuditTable {
    fn schema(&self) -> SchemaRef {
        schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        _: &dyn Session,
        columns: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let range = filters.iter().map(range_of).fold(TimeRange::default(), intersection);
        let records = Records { trail: self.0.clone(), range, schema: self.schema() };
        Ok(Arc::new(StreamingTableExec::try_new(self.schema(), vec![Arc::new(records)], columns, [], false, limit)?))
    }
}

/// `Records` streams the audit records of one span of time.
struct Records {
    trail: AuditTrail,
    range: TimeRange,
    schema: SchemaRef,
}

impl PartitionStream for Records {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let trail = self.trail.clone();
        let range = self.range;
        let batches = stream::once(async move { trail.read(range).await }).try_flatten().map_err(external);
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), batches))
    }
}

/// Returns a span of time that holds every record that passes the filter.
fn range_of(filter: &Expr) -> TimeRange {
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
            intersection(range_of(left), range_of(right))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => union(range_of(left), range_of(right)),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            compared(left, *op, right).or_else(|| compared(right, op.swap()?, left)).unwrap_or_default()
        }
        Expr::Between(Between { expr, negated: false, low, high }) => intersection(
            compared(expr, Operator::GtEq, low).unwrap_or_default(),
            compared(expr, Operator::LtEq, high).unwrap_or_default(),
        ),
        _ => TimeRange::default(),
    }
}

/// Returns the span of time that a comparison of the event's time with a literal allows, if it is such a comparison.
fn compared(column: &Expr, op: Operator, literal: &Expr) -> Option<TimeRange> {
    let rounding = rounding_of_event_time(column)?;
    let Expr::Literal(value, _) = literal else { return None };
    if !matches!(value.data_type(), DataType::Timestamp(..) | DataType::Date32) {
        return None;
    }
    let ScalarValue::TimestampMicrosecond(Some(micros), _) =
        value.cast_to(&DataType::Timestamp(TimeUnit::Microsecond, None)).ok()?
    else {
        return None;
    };
    let first = DateTime::<Utc>::from_timestamp_micros(micros)?;
    let last = first.checked_add_signed(rounding)?;
    match op {
        Operator::Gt | Operator::GtEq => Some(TimeRange { from: Some(first), to: None }),
        Operator::Lt | Operator::LtEq => Some(TimeRange { from: None, to: Some(last) }),
        Operator::Eq => Some(TimeRange { from: Some(first), to: Some(last) }),
        _ => None,
    }
}

/// If the expression is the event's time rounded down, returns the most by which it can be earlier than that time.
fn rounding_of_event_time(expression: &Expr) -> Option<TimeDelta> {
    let a_day = TimeDelta::days(1) - TimeDelta::microseconds(1);
    match expression {
        Expr::Column(column) if column.name == "event_time" => Some(TimeDelta::zero()),
        Expr::Column(column) if column.name == "event_date" => Some(a_day),
        Expr::ScalarFunction(call) if call.name() == DATE_FUNCTION => {
            rounding_of_event_time(call.args.first()?).map(|_| a_day)
        }
        Expr::Cast(cast) => match cast.field.data_type() {
            DataType::Date32 => rounding_of_event_time(&cast.expr).map(|_| a_day),
            DataType::Timestamp(TimeUnit::Microsecond | TimeUnit::Nanosecond, zone)
                if zone.as_deref().is_none_or(|zone| ["UTC", "+00:00"].contains(&zone)) =>
            {
                rounding_of_event_time(&cast.expr)
            }
            _ => None,
        },
        _ => None,
    }
}

fn intersection(one: TimeRange, other: TimeRange) -> TimeRange {
    TimeRange { from: one.from.max(other.from), to: one.to.into_iter().chain(other.to).min() }
}

fn union(one: TimeRange, other: TimeRange) -> TimeRange {
    TimeRange { from: one.from.min(other.from), to: one.to.zip(other.to).map(|(one, other)| one.max(other)) }
}

impl fmt::Debug for AuditTable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("system.access.audit")
    }
}

impl fmt::Debug for Records {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.range.fmt(out)
    }
}
