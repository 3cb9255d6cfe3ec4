//! Limits the charts and rows of a page, so that a browser can open the report of a huge log.

use crate::benchlog::TableVerdict;

/// A run is a benchmark's table or a proof's data path.
const MOST_RUNS: usize = 500;
const MOST_ROWS: usize = 10_000;

#[derive(Default)]
pub struct Budget {
    /// Failed runs have a share of their own, which the runs before them cannot use up.
    failed: Spent,
    others: Spent,
    /// How many runs were refused.
    pub left_out: usize,
}

#[derive(Default)]
struct Spent {
    runs: usize,
    rows: usize,
}

impl Budget {
    /// Reserves room for a run's charts and all its rows. Returns false if there is none left.
    pub fn reserve(&mut self, rows: usize, verdict: TableVerdict) -> bool {
        let spent =
            if verdict == TableVerdict::Failed { &mut self.failed } else { &mut self.others };
        if rows == 0 {
            return true;
        }
        if spent.runs == MOST_RUNS || spent.rows + rows > MOST_ROWS {
            self.left_out += 1;
            return false;
        }
        spent.runs += 1;
        spent.rows += rows;
        true
    }
}
