//! A report's rows, and the forms in which they are printed.

use std::io::Write;

use anyhow::Result;
use billhook_pipe::record::{Format, RecordWriter};
use serde_json::{Map, Value};

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    #[default]
    Table,
    Json,
    Csv,
    Markdown,
}

#[derive(Clone, Copy)]
pub(crate) struct Column {
    name: &'static str,
    decimals: usize,
    has_spread: bool,
}

impl Column {
    pub const fn count(name: &'static str) -> Self {
        Self::plain(name, 0)
    }

    pub const fn plain(name: &'static str, decimals: usize) -> Self {
        Self { name, decimals, has_spread: false }
    }

    pub const fn spread(name: &'static str, decimals: usize) -> Self {
        Self { name, decimals, has_spread: true }
    }
}

/// `None` is a figure that was never measured.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Figure {
    pub value: Option<f64>,
    sd: Option<f64>,
}

impl Figure {
    pub fn exactly(value: Option<f64>) -> Self {
        Self { value, sd: None }
    }

    /// The mean and the standard deviation, which divides by the count as the papers do. One value has none.
    pub fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.collect();
        // So that the order of the records changes no digit.
        values.sort_by(f64::total_cmp);
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
        Self { value: (count > 0.0).then_some(mean), sd: (count > 1.0).then(|| variance.sqrt()) }
    }
}

/// The values of the `--by` fields, and a figure for each column.
type Row = (Vec<Option<String>>, Vec<Figure>);

pub struct Table {
    by: Vec<String>,
    columns: &'static [Column],
    rows: Vec<Row>,
}

impl Table {
    pub(crate) fn new(by: Vec<String>, columns: &'static [Column], rows: Vec<Row>) -> Self {
        Self { by, columns, rows }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Each row's name, and the row as a flat record.
    pub(crate) fn records(&self) -> impl Iterator<Item = (String, Map<String, Value>)> {
        self.rows.iter().map(|(labels, figures)| {
            let mut record: Map<_, _> = self.by.iter().cloned().zip(labels.iter().map(label_value)).collect();
            for (column, figure) in self.columns.iter().zip(figures) {
                let count = figure.value.filter(|_| column.decimals == 0).map(|count| Value::from(count as u64));
                record.insert(column.name.into(), count.unwrap_or(figure.value.into()));
                if column.has_spread {
                    record.insert(format!("{}_sd", column.name), figure.sd.into());
                }
            }
            (labels.iter().map(label_text).collect::<Vec<_>>().join(", "), record)
        })
    }

    pub fn write(&self, style: Style, out: &mut impl Write) -> Result<()> {
        let format = match style {
            Style::Json => Format::Json,
            Style::Csv => Format::Csv,
            Style::Table | Style::Markdown => return self.write_grid(style == Style::Markdown, out),
        };
        let mut writer = RecordWriter::new(out, format);
        self.records().try_for_each(|(_, record)| writer.write(&record))
    }

    fn write_grid(&self, markdown: bool, out: &mut impl Write) -> Result<()> {
        let text = |text: String| if markdown { markdown_text(&text) } else { text };
        let names = self.by.iter().map(|name| text(printable(name)));
        let mut grid: Vec<Vec<String>> =
            vec![names.chain(self.columns.iter().map(|column| column.name.into())).collect()];
        for (labels, figures) in &self.rows {
            let cells = self.columns.iter().zip(figures).map(|(&Column { decimals, .. }, figure)| match *figure {
                Figure { value: Some(value), sd: Some(sd) } => format!("{value:.decimals$} ± {sd:.decimals$}"),
                Figure { value: Some(value), .. } => format!("{value:.decimals$}"),
                Figure { value: None, .. } => "-".into(),
            });
            grid.push(labels.iter().map(label_text).map(text).chain(cells).collect());
        }
        if markdown {
            let rule = |column| if column < self.by.len() { "---" } else { "--:" }.to_owned();
            grid.insert(1, (0..grid[0].len()).map(rule).collect());
        }
        let width = |column: usize| grid.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(80);
        let widths: Vec<usize> = (0..grid[0].len()).map(width).collect();
        for row in &grid {
            let padded = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
                if column < self.by.len() { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
            });
            let cells: Vec<String> = padded.collect();
            if markdown { writeln!(out, "| {} |", cells.join(" | ")) } else { writeln!(out, "{}", cells.join("  ")) }?;
        }
        Ok(())
    }
}

/// A whole number, such as a seed, goes back out as one.
fn label_value(label: &Option<String>) -> Value {
    let number = label.as_ref().and_then(|text| text.parse::<u64>().ok().filter(|number| number.to_string() == *text));
    number.map_or(label.clone().into(), Value::from)
}

fn label_text(label: &Option<String>) -> String {
    label.as_deref().map_or("-".into(), printable)
}

/// Control characters would break the row, or command the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn markdown_text(text: &str) -> String {
    let escaped = |c: char| "\\`*_[]<>|&~$".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escaped).collect()
}
