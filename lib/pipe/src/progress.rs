//! Progress bars, drawn only when standard error is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar over `total` things called `unit`, which clears itself when dropped.
pub fn progress(total: u64, unit: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {prefix}, {eta} left {msg}");
    ProgressBar::new(total)
        .with_style(style.expect("the template is valid"))
        .with_prefix(unit)
        .with_finish(ProgressFinish::AndClear)
}
