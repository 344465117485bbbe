//! Notes and progress on standard error. The bar shows only on a terminal, and only once a pass proves long.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use parking_lot::Mutex;
use tabgrid::core::Observer;

const PATIENCE: Duration = Duration::from_millis(300);
const WITH_TOTAL: &str = "{msg} {wide_bar} {percent:>3}% {decimal_bytes_per_sec}, {eta} left";
const WITHOUT_TOTAL: &str = "{msg} {spinner} {decimal_bytes}, {decimal_bytes_per_sec}";

/// One pass may run inside another; the innermost is shown.
#[derive(Default)]
pub(crate) struct Terminal(Mutex<Vec<(ProgressBar, Instant)>>);

impl Observer for Terminal {
    fn note(&self, text: &str) {
        match self.0.lock().last() {
            Some((bar, _)) => bar.suspend(|| crate::print::note(text)),
            None => crate::print::note(text),
        }
    }

    fn begin(&self, label: &str, total: Option<u64>) {
        if !std::io::stderr().is_terminal() {
            return;
        }
        let style = ProgressStyle::with_template(if total.is_some() { WITH_TOTAL } else { WITHOUT_TOTAL });
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden()).with_message(label.to_owned());
        let mut passes = self.0.lock();
        if let Some((outer, _)) = passes.last() {
            outer.set_draw_target(ProgressDrawTarget::hidden());
        }
        passes.push((bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())), Instant::now()));
    }

    fn advance(&self, bytes: u64) {
        if let Some((bar, began)) = self.0.lock().last() {
            if bar.is_hidden() && began.elapsed() > PATIENCE {
                bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            bar.inc(bytes);
        }
    }

    fn end(&self) {
        if let Some((bar, _)) = self.0.lock().pop() {
            bar.finish_and_clear();
        }
    }
}
