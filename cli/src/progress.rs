//! Says what a long command is doing, on standard error.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A terminal shows a spinner and a clock while the work runs. Anything else gets one line.
pub fn step<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    show(doing, "{spinner} {msg} ({elapsed})", 0, |_| work())
}

/// The same with a bar, for work that calls its argument `total` times.
pub fn counted<T>(doing: &str, total: usize, work: impl FnOnce(&(dyn Fn() + Sync)) -> T) -> T {
    show(doing, "{msg} {wide_bar} {percent}% ({eta} left)", total, |bar| work(&|| bar.inc(1)))
}

fn show<T>(doing: &str, template: &str, total: usize, work: impl FnOnce(&ProgressBar) -> T) -> T {
    if !std::io::stderr().is_terminal() {
        eprintln!("{doing}");
        return work(&ProgressBar::hidden());
    }
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar =
        ProgressBar::new(total as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.set_message(doing.to_owned());
    bar.enable_steady_tick(Duration::from_millis(100));
    work(&bar)
}
