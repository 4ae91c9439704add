//! Bar charts, made of plain elements so that they follow the page's width and colours.

use maud::{Markup, html};

/// A few columns are labelled one by one; of more, only the first and the last.
const MOST_LABELS: usize = 10;

pub struct Bar {
    pub label: String,
    pub value: f64,
    /// The value as it is written beside the bar.
    pub caption: String,
}

impl Bar {
    pub fn new(label: impl Into<String>, count: u64) -> Self {
        Self { label: label.into(), value: count as f64, caption: grouped(count) }
    }
}

/// A whole number with its thousands set apart.
pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.2}%", if whole > 0.0 { 100.0 * part / whole } else { 0.0 })
}

fn lengths(bars: &[Bar]) -> impl Iterator<Item = (&Bar, String)> {
    let longest = bars.iter().map(|bar| bar.value).fold(0.0, f64::max);
    bars.iter().map(move |bar| (bar, percent(bar.value.max(0.0), longest)))
}

/// A bar on each line.
pub fn ranked(bars: &[Bar]) -> Markup {
    html! {
        table.ranked {
            @for (bar, length) in lengths(bars) {
                tr {
                    th scope="row" title=(bar.label) {
                        div { @if bar.label.is_empty() { em { "empty" } } @else { (bar.label) } }
                    }
                    td.track { div.bar style={ "width:" (length) } {} }
                    td.number { (bar.caption) }
                }
            }
        }
    }
}

/// Upright bars, side by side in the order given.
pub fn columns(bars: &[Bar]) -> Markup {
    let is_sparse = bars.len() <= MOST_LABELS;
    let highest = bars.iter().max_by(|a, b| a.value.total_cmp(&b.value)).filter(|_| !is_sparse);
    html! {
        @if let Some(highest) = highest {
            div.axis.top { span { (highest.caption) } }
        }
        div.columns.sparse[is_sparse] {
            @for (bar, length) in lengths(bars) {
                div title={ (bar.label) ": " (bar.caption) } {
                    div.bar style={ "height:" (length) } {
                        @if is_sparse { span { (bar.caption) } }
                    }
                }
            }
        }
        div.axis.sparse[is_sparse] {
            @for (index, bar) in bars.iter().enumerate() {
                @if is_sparse || index == 0 || index + 1 == bars.len() { span { (bar.label) } }
            }
        }
    }
}
