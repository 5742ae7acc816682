//! How deep under a log's surface to command the grapple (the paper's eq. 2).

use anyhow::Result;
use billhook_pipe::record::Record;

#[derive(Clone, Copy, Debug)]
pub struct Depth {
    pub log_radius: f64,
    pub depth: f64,
    /// The lowest command.
    pub floor: f64,
}

impl Depth {
    pub const PAPER: Self = Self { log_radius: 0.056, depth: 0.25, floor: -1.2 };

    /// Sets a record's `z` from the log's centre height, which it keeps as `z_raw`. A `none` target passes unchanged.
    pub fn relabel(&self, record: &mut Record) -> Result<()> {
        if record.text("status").is_some_and(|status| status.eq_ignore_ascii_case("none")) {
            return Ok(());
        }
        let (z_raw, is_new) = match record.number("z_raw")? {
            Some(z_raw) => (z_raw, false),
            None => (record.required("z", Record::number)?, true),
        };
        record.set("z", (z_raw + self.log_radius - self.depth).max(self.floor));
        if is_new {
            record.set("z_raw", z_raw);
        }
        Ok(())
    }
}
