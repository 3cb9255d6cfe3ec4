//! Reads the latency, bandwidth and collective tables of the OSU micro-benchmarks.

use std::mem;
use std::sync::LazyLock;

use regex::Regex;

use super::lines::{self, UNREADABLE, number};
use super::{Row, Suite, Table};
use crate::base::text::regex;

static TITLE: LazyLock<Regex> = LazyLock::new(|| regex(r"^#? *(OSU .* Test\b.*)"));
static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^#? *(?:Size +(?:.*(?:\(us\)|MB/s))|Avg Latency ?\(us\)|Overall ?\(us\))")
});
/// A column's name ends with its unit, unless it is one of a few single words.
static COLUMN: LazyLock<Regex> =
    LazyLock::new(|| regex(r"Size|MB/s|Messages/s|Iterations|Validation|\w[^()]*\([^()]*\)"));
static DATATYPE: LazyLock<Regex> = LazyLock::new(|| regex(r"^# *Datatype: *(\w+)"));

pub fn opens(line: &str) -> bool {
    TITLE.is_match(line) || HEADER.is_match(line)
}

pub fn read(lines: &[String]) -> Vec<Table> {
    let mut tables = Vec::new();
    let mut run = Run::default();
    for line in lines {
        if let Some(found) = TITLE.captures(line) {
            tables.extend(mem::take(&mut run).into_table());
            run.table.title = lines::quoted(&found[1]);
        } else if let Some(found) = DATATYPE.captures(line) {
            run.datatype = Some(found[1].to_owned());
        } else if HEADER.is_match(line) {
            // One run repeats its header for each datatype.
            if run.table.rows.last().is_some_and(|row| row.datatype == run.datatype) {
                tables.extend(mem::take(&mut run).into_table());
            }
            run.columns = COLUMN.find_iter(line).map(|name| name.as_str().to_owned()).collect();
        } else if line.contains("DATA VALIDATION ERROR") || lines::reports_crash(line) {
            run.table.failure.get_or_insert_with(|| lines::quoted(line));
        } else {
            run.take_row(line);
        }
    }
    tables.extend(run.into_table());
    tables
}

#[derive(Default)]
struct Run {
    table: Table,
    columns: Vec<String>,
    datatype: Option<String>,
    unread_rows: usize,
}

impl Run {
    fn take_row(&mut self, line: &str) {
        let is_cell = |cell: &&str| {
            cell.parse::<f64>().is_ok() || ["Pass", "Fail", UNREADABLE].contains(cell)
        };
        let cells: Vec<&str> = line.split_whitespace().take_while(is_cell).collect();
        // Every row has a measurement with decimals, which counts and process ids lack.
        if !cells.iter().any(|cell| cell.contains('.')) {
            return;
        }
        if self.columns.is_empty() && cells.len() == 2 {
            self.infer_columns();
        }
        match self.row(&cells).filter(|row| self.is_next(row) || row.is_wrong()) {
            Some(row) => self.table.rows.push(row),
            None => self.unread_rows += 1,
        }
    }

    fn infer_columns(&mut self) {
        let unit = match &self.table.title {
            title if title.contains("Bandwidth") => "MB/s",
            title if title.contains("Latency") => "(us)",
            _ => return,
        };
        self.columns = vec!["Size".into(), unit.into()];
        self.table.notes.push("there is no header: the unit was inferred from the title".into());
    }

    /// Sizes only grow. A smaller one is from a run whose heading, and so whose unit, was cut.
    fn is_next(&self, row: &Row) -> bool {
        let last = self.table.rows.last();
        last.is_none_or(|last| last.bytes < row.bytes || last.datatype != row.datatype)
    }

    fn row(&self, cells: &[&str]) -> Option<Row> {
        if cells.len() != self.columns.len() {
            return None;
        }
        let mut row = Row { datatype: self.datatype.clone(), ..Row::default() };
        let measure = &mut row.out_of_place;
        // The first column of a unit is the average; extremes and percentiles follow it.
        for (name, &cell) in self.columns.iter().zip(cells) {
            match cell {
                _ if name == "Size" => row.bytes = cell.parse().ok()?,
                "Pass" | "Fail" => measure.wrong = Some(u64::from(cell == "Fail")),
                _ if name.contains("(us)") => measure.time_us = measure.time_us.or(number(cell)),
                _ if name.contains("MB/s") => {
                    measure.algbw = measure.algbw.or(number(cell).map(|rate| rate / 1000.0));
                }
                _ => {}
            }
        }
        Some(row)
    }

    fn into_table(self) -> Option<Table> {
        let mut table = Table { suite: Suite::Osu, ..self.table };
        if table.title.is_empty() {
            if table.rows.is_empty() {
                return None;
            }
            table.title = "OSU benchmark".into();
        }
        table.notes.extend(lines::unread_note(self.unread_rows));
        Some(table)
    }
}
