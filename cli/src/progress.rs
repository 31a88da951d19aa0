//! Says what a long command is doing, on standard error.

use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use quoth_publish::Progress;

/// A terminal shows a spinner or a bar while a step runs. Anything else gets one line for it.
pub struct Stderr;

pub fn step<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    let _running = Stderr.start(doing, None);
    work()
}

/// Runs a step that is shown only if it `is_long`.
pub fn step_if<T>(is_long: bool, doing: &str, work: impl FnOnce() -> T) -> T {
    if is_long { step(doing, work) } else { work() }
}

impl Progress for Stderr {
    fn start(&self, doing: &str, total: Option<usize>) -> Box<dyn Fn() + Sync> {
        if !std::io::stderr().is_terminal() {
            eprintln!("{doing}");
            return Box::new(|| ());
        }
        let style = ProgressStyle::with_template(match total {
            Some(_) => "{msg} {wide_bar} {percent}% ({eta} left)",
            None => "{spinner} {msg} ({elapsed})",
        });
        let bar = ProgressBar::new(total.unwrap_or(0) as u64)
            .with_style(style.expect("the template is valid"))
            .with_finish(ProgressFinish::AndClear)
            .with_message(doing.to_owned());
        bar.enable_steady_tick(Duration::from_millis(100));
        Box::new(move || bar.inc(1))
    }

    fn note(&self, message: &str) {
        eprintln!("{}", quoth_printable::escape(message));
    }
}
