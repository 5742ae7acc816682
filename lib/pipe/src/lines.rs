//! Text, line by line.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use crate::Input;
use crate::input::decoded;

const LINE_LIMIT_BYTES: usize = 1 << 28;

/// Numbered lines of text, each with its line end.
pub struct Lines {
    reader: Box<dyn BufRead + Send>,
    pub(crate) source: Arc<str>,
    number: u64,
    /// Lines that have been read, and not yet given.
    held: VecDeque<String>,
}

impl Lines {
    pub fn new(input: Input) -> Self {
        Self {
            reader: Box::new(BufReader::new(decoded(input.reader))),
            source: input.name.into(),
            number: 0,
            held: VecDeque::new(),
        }
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    /// Puts the latest line back.
    pub(crate) fn hold(&mut self, line: String) {
        self.held.push_front(line);
        self.number -= 1;
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.source, self.number)
    }

    pub(crate) fn next(&mut self) -> Result<Option<String>> {
        if let Some(line) = self.held.pop_front() {
            self.number += 1;
            return Ok(Some(line));
        }
        let mut bytes = Vec::new();
        let mut limited = self.reader.by_ref().take(LINE_LIMIT_BYTES as u64);
        if limited.read_until(b'\n', &mut bytes).with_context(|| self.source.clone())? == 0 {
            return Ok(None);
        }
        self.number += 1;
        ensure!(bytes.len() < LINE_LIMIT_BYTES, "{}: the line is over {LINE_LIMIT_BYTES} bytes long", self.place());
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| anyhow!("{}: is not UTF-8 text; save it as UTF-8", self.place()))?;
        if !text.trim_end_matches(['\r', '\n']).contains('\r') {
            return Ok(Some(text));
        }
        // Excel's "Macintosh" CSV ends its lines with a bare CR.
        self.held.extend(text.trim_end_matches(['\r', '\n']).split('\r').map(|line| format!("{line}\n")));
        Ok(self.held.pop_front())
    }

    pub fn next_filled(&mut self) -> Result<Option<String>> {
        loop {
            match self.next()? {
                Some(line) if line.trim().is_empty() => {}
                line => return Ok(line),
            }
        }
    }
}
