//! CSV as people save it: any common separator, a title above the header, blank rows.

use std::io::Cursor;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::read::Fields;
use super::{Dialect, is_formula, same_name};
use crate::Lines;

const SEPARATORS: [u8; 4] = *b",;\t|";
const TITLE_LIMIT_LINES: usize = 30;
const COLUMN_LIMIT: usize = 2000;
const CELL_LIMIT_LINES: usize = 1000;

pub(super) struct Table {
    splitter: Splitter,
    names: Vec<String>,
    decimal_comma: bool,
}

impl Table {
    /// Reads up to the first line that names all of `columns`.
    pub fn find(lines: &mut Lines, columns: &[&str]) -> Result<Self> {
        let mut nearest = (usize::MAX, String::new());
        for _ in 0..TITLE_LIMIT_LINES {
            let Some(line) = lines.next_filled()? else { break };
            for mut splitter in SEPARATORS.map(Splitter::new) {
                let names = splitter.cells(line.clone())?;
                let lacks = |column: &&str| !column.split('|').any(|one| names.iter().any(|name| same_name(name, one)));
                let missing: Vec<_> = columns.iter().copied().filter(lacks).collect();
                if missing.is_empty() {
                    return Self::new(splitter, names, lines);
                } else if missing.len() < nearest.0 {
                    nearest = (
                        missing.len(),
                        format!("{}: has no column {}", lines.place(), missing.join(", ").replace('|', " or ")),
                    );
                }
            }
        }
        bail!("{}; expected JSON Lines, or CSV with a header", nearest.1)
    }

    fn new(splitter: Splitter, names: Vec<String>, lines: &Lines) -> Result<Self> {
        ensure!(names.len() <= COLUMN_LIMIT, "{}: has over {COLUMN_LIMIT} columns", lines.place());
        for (index, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            let repeated = names[..index].iter().any(|earlier| same_name(earlier, name));
            ensure!(!repeated, "{}: two columns are called {name:?}; rename one", lines.place());
        }
        Ok(Self { splitter, names, decimal_comma: false })
    }

    pub fn dialect(&self) -> Dialect {
        Dialect::Csv { separator: self.splitter.separator, decimal_comma: self.decimal_comma }
    }

    pub fn row(&mut self, lines: &mut Lines) -> Result<Option<Fields>> {
        while let Some(line) = lines.next_filled()? {
            let cells = self.whole_row(line, lines)?;
            // Appending runs to one file repeats the header.
            let is_comment = cells.len() == 1 && cells[0].starts_with('#');
            if cells.iter().all(String::is_empty) || cells == self.names || is_comment {
                continue;
            }
            ensure!(
                cells.iter().skip(self.names.len()).all(String::is_empty),
                "{}: has {} cells under a header of {}; quote any cell that holds the separator",
                lines.place(),
                cells.len(),
                self.names.len()
            );
            let has_decimal_comma = |cell: &String| cell.contains(',') && cell.replace(',', ".").parse::<f64>().is_ok();
            self.decimal_comma |= self.splitter.separator != b',' && cells.iter().any(has_decimal_comma);
            // Spreadsheets pad rows with nameless empty cells, and pandas leaves its index nameless.
            let columns = self.names.iter().zip(cells).filter(|(name, cell)| !(name.is_empty() && cell.is_empty()));
            return Ok(Some(columns.map(|(name, cell)| (name.clone(), Value::String(cell))).collect()));
        }
        Ok(None)
    }

    /// The cells of the row that starts with `text`, and goes on while a quoted cell is open.
    fn whole_row(&mut self, mut text: String, lines: &mut Lines) -> Result<Vec<String>> {
        let start = lines.place();
        for _ in 0..CELL_LIMIT_LINES {
            if !text.contains('"') || !self.splitter.is_open(&text)? {
                return self.splitter.cells(text);
            }
            let Some(more) = lines.next()? else { break };
            text += &more;
        }
        bail!("{start}: a quote is opened and never closed")
    }
}

/// Splits one row at a time, so that a row is handled before the next has arrived.
struct Splitter {
    separator: u8,
    reader: csv::Reader<Cursor<String>>,
}

impl Splitter {
    fn new(separator: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true);
        Self { separator, reader: builder.from_reader(Cursor::default()) }
    }

    fn start(&mut self, text: String) -> Result<csv::StringRecordsIter<'_, Cursor<String>>> {
        *self.reader.get_mut() = Cursor::new(text);
        self.reader.seek_raw(std::io::SeekFrom::Start(0), csv::Position::new())?;
        Ok(self.reader.records())
    }

    /// An open quote swallows the row that follows it.
    fn is_open(&mut self, text: &str) -> Result<bool> {
        Ok(self.start(format!("{text}\nnext"))?.count() == 1)
    }

    fn cells(&mut self, text: String) -> Result<Vec<String>> {
        let row = self.start(text)?.next().transpose()?.unwrap_or_default();
        let unguarded = |cell: &str| cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell).to_owned();
        Ok(row.iter().map(str::trim).map(unguarded).collect())
    }
}
