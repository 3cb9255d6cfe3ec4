//! Which cell of an nccl-tests row holds what.

use super::lines::{UNREADABLE, number};
use super::{Measure, Row};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Column {
    Time,
    Algbw,
    Busbw,
    Wrong,
    Error,
    /// `#wrong` or `error`, with no header to say which.
    Check,
    Other,
}

/// The columns after `size count type` and `redop`. A `redop` cell is recognised by being a word,
/// because some versions name it in the header and leave it blank in the rows.
#[derive(Debug, Clone)]
pub struct Layout(Vec<Column>);

/// A row as far as it has been printed.
#[derive(Debug)]
pub struct Cells {
    start: Row,
    rest: Vec<String>,
}

impl Cells {
    pub fn starting(line: &str) -> Option<Self> {
        let is_word = |word: &&str| word.starts_with(|c: char| c.is_ascii_lowercase());
        let mut words = line.split_whitespace().peekable();
        let bytes = words.next()?.parse().ok()?;
        words.next()?.parse::<u64>().ok()?;
        let datatype = words.next().filter(|word| is_datatype(word))?;
        let redop = words.next_if(|word| is_word(word) && !is_cell(word));
        let (datatype, redop) = (Some(datatype.to_owned()), redop.map(str::to_owned));
        let start = Row { bytes, datatype, redop, ..Row::default() };
        Some(Self { start, rest: leading_cells(words) })
    }

    /// Adds the next piece of a row that another message split, if `line` is one.
    pub fn resume(&mut self, line: &str) -> bool {
        let cells = leading_cells(line.split_whitespace());
        // A piece holds at least one measurement; a stray number does not.
        let is_piece = cells.len() >= 4;
        if is_piece {
            self.rest.extend(cells);
        }
        is_piece
    }
}

fn is_datatype(word: &str) -> bool {
    const STEMS: [&str; 9] =
        ["int", "uint", "half", "float", "double", "bfloat", "f8", "fp8", "char"];
    STEMS.iter().any(|stem| word.starts_with(stem))
}

fn is_cell(word: &str) -> bool {
    word == "N/A" || word == UNREADABLE || word.trim_end_matches(['*', '%']).parse::<f64>().is_ok()
}

/// Stops at a timestamp, an algorithm's name or a remark.
fn leading_cells<'a>(words: impl Iterator<Item = &'a str>) -> Vec<String> {
    words.take_while(|word| is_cell(word)).map(str::to_owned).collect()
}

impl Layout {
    pub fn from_header(line: &str) -> Option<Self> {
        let names = line.trim_start_matches('#').split_whitespace();
        let mut names = names.take_while(|name| *name != "|");
        if !names.by_ref().take(3).eq(["size", "count", "type"]) {
            return None;
        }
        let named = names.filter(|name| *name != "redop").map(|name| match name {
            "time" | "cputime" => Column::Time,
            "algbw" => Column::Algbw,
            "busbw" => Column::Busbw,
            "#wrong" => Column::Wrong,
            "error" => Column::Error,
            _ => Column::Other,
        });
        let mut columns: Vec<Column> = named.collect();
        columns.truncate(columns.iter().rposition(|column| *column != Column::Other)? + 1);
        columns.contains(&Column::Busbw).then_some(Self(columns))
    }

    /// The one layout of nccl-tests that has this many cells.
    pub fn infer(cells: &Cells) -> Option<Self> {
        let (root, statistics) = match cells.rest.len() {
            8 => (0, 0),
            9 => (1, 0),
            17 => (1, 4),
            _ => return None,
        };
        let mut half = vec![Column::Time, Column::Algbw, Column::Busbw, Column::Check];
        half.extend(vec![Column::Other; statistics]);
        Some(Self([vec![Column::Other; root], half.clone(), half].concat()))
    }

    pub fn is_filled_by(&self, cells: &Cells) -> bool {
        cells.rest.len() >= self.0.len()
    }

    /// The row, or its first half if the run stopped there.
    pub fn read(&self, cells: &Cells) -> Option<Row> {
        let mut halves: Vec<Measure> = Vec::new();
        for (at, &column) in self.0.iter().enumerate() {
            let Some(cell) = cells.rest.get(at) else {
                // A half is printed at once, so any other gap may have shifted the cells.
                if column != Column::Time {
                    return None;
                }
                break;
            };
            if column == Column::Time {
                halves.push(Measure::default());
            }
            if let Some(measure) = halves.last_mut() {
                fill(measure, column, cell)?;
            }
        }
        let (out_of_place, in_place) = (*halves.first()?, halves.get(1).copied());
        Some(Row { out_of_place, in_place, ..cells.start.clone() })
    }
}

/// Fails on a cell that cannot belong to its column, which means that the row is shifted.
fn fill(measure: &mut Measure, column: Column, cell: &str) -> Option<()> {
    let value = number(cell.trim_end_matches('*'));
    match column {
        Column::Other => return Some(()),
        _ if value.is_some_and(|value| value < 0.0) => return None,
        Column::Time => measure.time_us = value,
        Column::Algbw => measure.algbw = value,
        Column::Busbw => measure.busbw = value,
        Column::Error => measure.error = value,
        // A count takes an exponent only from a million up; `error` always has one.
        Column::Check if cell.contains('e') && value < Some(1e6) => measure.error = value,
        Column::Wrong | Column::Check if cell.contains('.') && !cell.contains('e') => return None,
        Column::Wrong | Column::Check => measure.wrong = value.map(|count| count as u64),
    }
    // rccl-tests stars a deviation that is beyond its tolerance.
    if cell.ends_with('*') {
        measure.wrong = measure.wrong.max(Some(1));
    }
    Some(())
}
