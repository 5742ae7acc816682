//! Reads records as they arrive, in whichever format a stream holds.

use std::collections::VecDeque;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::table::Table;
use super::{Dialect, Place, Record};
use crate::{Input, Lines};

const RECORD_LIMIT_BYTES: usize = 1 << 20;
const ARRAY_LIMIT_BYTES: usize = 1 << 28;

pub(super) type Fields = Map<String, Value>;

pub struct RecordReader {
    lines: Lines,
    table: Option<Table>,
    /// The rest of a JSON array.
    parsed: VecDeque<Value>,
}

impl RecordReader {
    /// `columns` are those by which a CSV header is known from a title above it. `a|b` is either.
    pub fn new(input: Input, columns: &[&str]) -> Result<Self> {
        let mut lines = Lines::new(input);
        let first = lines.next_filled()?.with_context(|| format!("{}: holds only blank lines", lines.source))?;
        let is_json = first.trim_start().starts_with(['{', '[']);
        lines.hold(first);
        let table = if is_json { None } else { Some(Table::find(&mut lines, columns)?) };
        Ok(Self { lines, table, parsed: VecDeque::new() })
    }

    /// Whether the input starts as such records do.
    pub fn fits(input: &Input, columns: &[&str]) -> bool {
        Input::from_bytes(&input.name, input.start()).and_then(|start| Self::new(start, columns)).is_ok()
    }

    /// The records of every one of `paths`, or of standard input when there are none.
    pub fn each<'a>(paths: &'a [PathBuf], columns: &'a [&str]) -> impl Iterator<Item = Result<Record>> + 'a {
        Input::each(paths).flat_map(|input| {
            let (reader, fault) = match input.and_then(|input| Self::new(input, columns)) {
                Ok(reader) => (Some(reader), None),
                Err(error) => (None, Some(Err(error))),
            };
            reader.into_iter().flatten().chain(fault)
        })
    }

    fn read(&mut self) -> Result<Option<Record>> {
        let (fields, dialect) = match &mut self.table {
            Some(table) => (table.row(&mut self.lines)?, table.dialect()),
            None => (self.object()?, Dialect::Json),
        };
        Ok(fields.map(|fields| Record {
            fields,
            dialect,
            place: Place { source: self.lines.source.clone(), line: self.lines.number() },
        }))
    }

    fn object(&mut self) -> Result<Option<Fields>> {
        while self.parsed.is_empty() {
            match self.value()? {
                Some(Value::Array(items)) => self.parsed.extend(items),
                Some(value) => self.parsed.push_back(value),
                None => return Ok(None),
            }
        }
        match self.parsed.pop_front() {
            Some(Value::Object(fields)) => Ok(Some(fields)),
            _ => bail!("{}: a record must be a JSON object, such as {{\"z\": 1}}", self.lines.place()),
        }
    }

    /// One JSON value, over as many lines as it takes.
    fn value(&mut self) -> Result<Option<Value>> {
        let Some(mut text) = self.lines.next_filled()? else { return Ok(None) };
        let first_line = self.lines.number();
        let (closer, limit) =
            if text.trim_start().starts_with('[') { (']', ARRAY_LIMIT_BYTES) } else { ('}', RECORD_LIMIT_BYTES) };
        loop {
            let error = match serde_json::from_str(&text) {
                Ok(value) => return Ok(Some(value)),
                Err(error) => error,
            };
            // Parse again only at a line that could end the value, or a long array would take quadratic time.
            let before = text.len();
            while error.is_eof()
                && let Some(line) = self.lines.next()?
            {
                text += &line;
                ensure!(text.len() <= limit, "{}: a JSON value is over {limit} bytes long", self.lines.place());
                if line.trim_end().ends_with(closer) {
                    break;
                }
            }
            if text.len() == before {
                let hint = match ["NaN", "Infinity"].iter().find(|word| text.contains(*word)) {
                    Some(word) => format!("{word} is not a finite number, and JSON has no such value"),
                    None => "it is cut short or is not JSON".to_owned(),
                };
                bail!("{}:{first_line}: cannot read the record that starts here: {hint} ({error})", self.lines.source);
            }
        }
    }
}

impl Iterator for RecordReader {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
