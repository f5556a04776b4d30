//! This module renders the usage report as text with bars.

use headgate_admin::escape::printable;
use headgate_admin::usage::{EXPIRY_WARNING_DAYS, UsageReport};

use super::chart::{charts, expiry_warning, summary};

const BAR_WIDTH: usize = 24;

pub fn render(report: &UsageReport) -> String {
    let mut lines = vec![format!("{} to {}: {}", report.first_day, report.last_day, summary(&report.total))];
    for chart in charts(report).iter().filter(|chart| !chart.bars.is_empty()) {
        lines.push(format!("\n{}", chart.title));
        let width = chart.bars.iter().map(|(label, _)| printable(label).chars().count().min(48)).max().unwrap_or(0);
        for (label, used) in &chart.bars {
            let bar = "█".repeat((chart.length(used) * BAR_WIDTH as f64).ceil() as usize);
            lines.push(format!("  {:<width$}  {bar:<BAR_WIDTH$}  {}", printable(label), summary(used)));
        }
    }
    if report.expiring.is_empty() {
        lines.push(format!("\nNo token expires within {EXPIRY_WARNING_DAYS} days."));
    } else {
        lines.push(format!("\nTokens to rotate within {EXPIRY_WARNING_DAYS} days"));
        lines.extend(
            report.expiring.iter().map(|(name, expiry)| format!("  {}  {}", printable(name), expiry_warning(*expiry))),
        );
    }
    lines.join("\n")
}
