//! Text with a point on each line: XYZ, PTS, CSV.

use anyhow::{Context, Result, anyhow, bail, ensure};
use billhook_pipe::{Input, Lines};

use super::{Choose, Layout};
use crate::relay::relay;
use crate::text::{BLOCK_BYTES, leading_number, read_lines};
use crate::{Cloud, Meta, Scalar, Tally};

const UNKNOWN: &str = "is not PLY, PCD, XYZ text, a depth PNG or a ROS 2 bag";
const TITLE_LIMIT_LINES: usize = 30;
const SAMPLE_LINES: usize = 100;
const COLUMN_LIMIT: usize = 1024;

/// How a file parts its values.
#[derive(Clone, Copy)]
struct Style {
    separator: Option<char>,
    decimal_comma: bool,
}

impl Style {
    fn of(line: &str) -> Self {
        let spaced = line.split_whitespace().count() >= 3
            && line.split_whitespace().all(|word| !word.starts_with(',') && !word.ends_with(','));
        let separator =
            [';', '|', '\t', ','].into_iter().find(|&mark| line.trim().contains(mark) && !(mark == ',' && spaced));
        Self { separator, decimal_comma: separator != Some(',') }
    }

    fn cells(self, line: &str) -> impl Iterator<Item = &str> {
        let is_separator = move |c: char| self.separator.map_or(c.is_whitespace(), |own| c == own);
        let cells = line.trim_end().trim_end_matches(is_separator).split(is_separator);
        cells.filter(move |cell| self.separator.is_some() || !cell.is_empty()).map(|cell| cell.trim().trim_matches('"'))
    }

    /// Hands `take` each cell's number, or else its text. Cells that are plainly numbers are read in one pass.
    fn each_value(self, line: &str, mut take: impl FnMut(Result<f64, &str>) -> Result<()>) -> Result<()> {
        let (separator, mut rest) = (self.separator.map_or(b' ', |own| own as u8), line);
        while let Some((number, length)) = leading_number(rest.as_bytes())
            && rest.as_bytes().get(length).is_none_or(|&next| next == separator)
        {
            take(Ok(number))?;
            let Some(more) = rest.get(length + 1..) else { return Ok(()) };
            rest = more;
        }
        // Separators at a line's end part nothing.
        let is_over = self.cells(rest).eq([""]) && (rest == line || !rest.contains('"'));
        self.cells(rest).filter(|_| !is_over).try_for_each(|cell| take(self.number(cell).ok_or(cell)))
    }

    /// An empty cell was not measured.
    fn number(self, cell: &str) -> Option<f64> {
        let with_comma = || fast_float2::parse(cell.replacen(',', ".", 1)).ok().filter(|_| self.decimal_comma);
        if cell.is_empty() { Some(f64::NAN) } else { fast_float2::parse(cell).ok().or_else(with_comma) }
    }
}

pub(super) fn read(input: Input, choose: Choose) -> Result<(Cloud, Tally)> {
    let mut lines = Lines::unnamed(input);
    let (first, names, promised) = preamble(&mut lines)?;
    let style = Style::of(&first);
    let names: Vec<String> = names.unwrap_or_else(|| {
        let name =
            |column: usize| ["x", "y", "z"].get(column).map_or(format!("column_{}", column + 1), |&axis| axis.into());
        (0..style.cells(&first).count()).map(name).collect()
    });
    ensure!(names.len() <= COLUMN_LIMIT, "has over {COLUMN_LIMIT} columns");
    let mut number = lines.number() - 1;
    lines.hold(first);
    let opening = lines.next_block(BLOCK_BYTES)?;
    let is_kept = kept_columns(&names, style, &opening);
    let kept = names.iter().zip(&is_kept).filter(|(_, is_kept)| **is_kept).zip((0..).step_by(8));
    let columns: Vec<_> = kept.map(|((name, _), offset)| (name.clone(), offset, Scalar::F64)).collect();
    let layout = Layout::new(columns.clone(), 8 * columns.len())?;

    let add_row = |line: &str, rows: &mut Vec<u8>| {
        let mut count = 0;
        style.each_value(if is_comment(line) { "" } else { line }, |value| {
            if is_kept.get(count) == Some(&true) {
                let number = value.map_err(|cell| anyhow!("{} is {cell:.40?}, not a number", names[count]))?;
                rows.extend_from_slice(&number.to_le_bytes());
            }
            count += 1;
            Ok(())
        })?;
        // Empty cells at a row's end still have their separators.
        if (1..names.len()).contains(&count)
            && style.separator.is_some_and(|own| line.split(own).count() >= names.len())
        {
            is_kept[count..].iter().filter(|&&is_kept| is_kept).for_each(|_| rows.extend(f64::NAN.to_le_bytes()));
            count = names.len();
        }
        ensure!(
            count == 0 || count == names.len(),
            "has {count} values, where the first point has {}; is the file cut short?",
            names.len()
        );
        Ok(())
    };
    let mut cropper = layout.start(&choose(&Meta::default())?, Meta::default());
    let mut opening = Some(opening);
    let read = |block: &mut String| {
        *block = opening.take().map_or_else(|| lines.next_block(BLOCK_BYTES), Ok)?;
        Ok(!block.is_empty())
    };
    relay(read, |block| {
        for part in read_lines(block.as_bytes(), |line, rows| add_row(&block[line], rows)) {
            number += part.lines;
            part.fault.map_or(Ok(()), Err).with_context(|| format!("line {number}"))?;
            layout.push(&part.made, &mut cropper);
        }
        Ok(())
    })?;
    let (cloud, tally) = cropper.finish();
    ensure!(
        promised.is_none_or(|count| count == tally.read),
        "has {} points, but its first line promises {}",
        tally.read,
        promised.unwrap_or(0)
    );
    Ok((cloud, tally))
}

/// A column of names or notes can't go into a PLY file. One bad cell among numbers doesn't make a column such.
fn kept_columns(names: &[String], style: Style, opening: &str) -> Vec<bool> {
    let mut leads = vec![0; names.len()];
    for line in opening.lines().filter(|line| !is_comment(line)).take(SAMPLE_LINES) {
        for (lead, cell) in leads.iter_mut().zip(style.cells(line)).filter(|(_, cell)| !cell.is_empty()) {
            *lead += if style.number(cell).is_some() { 1 } else { -1 };
        }
    }
    let is_axis = |name: &str| ["x", "y", "z"].iter().any(|axis| name.eq_ignore_ascii_case(axis));
    names.iter().zip(leads).map(|(name, lead)| is_axis(name) || !name.is_empty() && lead >= 0).collect()
}

/// A spreadsheet's #DIV/0! or #N/A is none.
fn is_comment(line: &str) -> bool {
    line.trim_start().strip_prefix('#').is_some_and(|rest| {
        !["DIV/", "N/A", "NAME?", "NUM!", "REF!", "VALUE!"].iter().any(|fault| rest.starts_with(fault))
    })
}

/// The first point's line, and from the lines above it the columns' names and the count of points, if they are there.
fn preamble(lines: &mut Lines) -> Result<(String, Option<Vec<String>>, Option<u64>)> {
    let (mut names, mut promised) = (None, None);
    for _ in 0..TITLE_LIMIT_LINES {
        let Some(line) = lines.next_filled().ok().context(UNKNOWN)? else { break };
        let bare = line.trim_start_matches(['/', '#', ' ']);
        let cells: Vec<&str> = Style::of(bare).cells(bare).collect();
        let numbers = cells.iter().filter(|cell| !cell.is_empty() && Style::of(bare).number(cell).is_some()).count();
        let is_comment = line.trim_start().starts_with(['/', '#']);
        if ["x", "y", "z"].iter().all(|axis| cells.iter().any(|cell| cell.eq_ignore_ascii_case(axis))) {
            names = Some(cells.iter().map(|&cell| cell.to_owned()).collect());
        } else if !is_comment && (numbers >= 3 && numbers == cells.len() || names.is_some() && numbers > 0) {
            return Ok((line, names, promised));
        } else if !is_comment {
            ensure!(
                2 * numbers <= cells.len() || cells.len() == 1,
                "line {}: is not three or more numbers, and no header names x, y and z",
                lines.number()
            );
            promised = line.trim().parse().ok();
        }
    }
    bail!("{UNKNOWN}, or it has no points")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Crop;

    fn cloud(text: impl Into<Vec<u8>>) -> Result<Cloud, String> {
        let read = read(Input::from_bytes("text", text).unwrap(), &mut |_| Ok(Crop::default()));
        read.map(|(cloud, _)| cloud).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn an_empty_last_cell_was_not_measured_and_a_missing_one_is_a_fault() {
        let read = cloud("x,y,z,heat\n1,2,3,\n4,5,6,7\n8,9,,\n").unwrap();
        assert_eq!(format!("{:?}", Vec::from_iter(read.column("heat").unwrap())), "[NaN, 7.0]");
        assert!(cloud("x,y,z,heat\n1,2,3,4\n4,5,6\n").unwrap_err().starts_with("line 3: has 3 values"));
    }

    #[test]
    fn a_column_is_numbers_or_names_whatever_its_first_cell() {
        assert!(cloud("x,y,z,heat\n1,2,3,n/a\n4,5,6,7\n").unwrap_err().starts_with("line 2: heat is"));
        for first in ["", "12", "gate"] {
            let read = cloud(format!("x,y,z,note\n1,2,3,{first}\n4,5,6,post\n7,8,9,rail\n")).unwrap();
            assert_eq!((read.len(), read.fields().len()), (3, 0));
        }
    }

    #[test]
    fn a_fault_far_into_a_file_names_its_line() {
        for end in ["\n", "\r\n"] {
            let good = format!("1.5,2.5,3.5{end}").repeat(200_000).into_bytes();
            assert_eq!(cloud(good.clone()).unwrap().len(), 200_000);
            assert!(cloud([&good[..], b"1,x,3\n"].concat()).unwrap_err().starts_with("line 200001: y is"));
            assert!(cloud([&good[..], b"1,2,\xff\n"].concat()).unwrap_err().starts_with("line 200001: is not UTF-8"));
        }
    }
}
