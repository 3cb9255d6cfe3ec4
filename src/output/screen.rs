//! The terminal that the live view draws on. Writes never fail, and a background job draws nothing.
//!
//! indicatif panics if a write fails, as every write does once the terminal has gone.

use std::io::{self, Write};
use std::sync::Mutex;

use indicatif::TermLike;

use crate::base::parallel::lock;
use crate::base::process::terminal::{self, Job};

/// For a terminal that does not know its size.
const USUAL_COLUMNS: u16 = 80;
const USUAL_ROWS: u16 = 24;

#[derive(Debug, Default)]
pub struct Screen {
    /// Written in one piece, so that it does not flicker.
    frame: Mutex<String>,
}

impl Screen {
    /// Whether the live view is drawn now. From the background it would overwrite the user's typing.
    pub fn is_shown() -> bool {
        terminal::job() == Some(Job::Foreground)
    }

    fn move_cursor(&self, steps: usize, direction: char) -> io::Result<()> {
        // A terminal takes 0 for 1.
        if steps == 0 { Ok(()) } else { self.write_str(&format!("\x1b[{steps}{direction}")) }
    }
}

impl TermLike for Screen {
    fn width(&self) -> u16 {
        match rustix::termios::tcgetwinsize(io::stderr()) {
            Ok(size) if size.ws_col > 0 => size.ws_col,
            _ => USUAL_COLUMNS,
        }
    }

    /// With no rows indicatif draws no lines, and so erases none of the shell's after `fg`.
    fn height(&self) -> u16 {
        match rustix::termios::tcgetwinsize(io::stderr()) {
            _ if !Self::is_shown() => 0,
            Ok(size) if size.ws_row > 0 => size.ws_row,
            _ => USUAL_ROWS,
        }
    }

    fn move_cursor_up(&self, steps: usize) -> io::Result<()> {
        self.move_cursor(steps, 'A')
    }

    fn move_cursor_down(&self, steps: usize) -> io::Result<()> {
        self.move_cursor(steps, 'B')
    }

    fn move_cursor_right(&self, steps: usize) -> io::Result<()> {
        self.move_cursor(steps, 'C')
    }

    fn move_cursor_left(&self, steps: usize) -> io::Result<()> {
        self.move_cursor(steps, 'D')
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.write_str(&format!("{text}\n"))
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        lock(&self.frame).push_str(text);
        Ok(())
    }

    fn clear_line(&self) -> io::Result<()> {
        self.write_str("\r\x1b[2K")
    }

    fn flush(&self) -> io::Result<()> {
        let frame = std::mem::take(&mut *lock(&self.frame));
        if Self::is_shown() {
            // The terminal can close at any moment, and that must not stop the build.
            let _ = io::stderr().write_all(frame.as_bytes());
        }
        Ok(())
    }
}
