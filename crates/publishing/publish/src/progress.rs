//! How a long job tells its caller what it is doing.

/// Hears of a job's steps and remarks. By default both are ignored.
pub trait Progress {
    /// A step has begun, and lasts until the returned function is dropped. If `total` is given,
    /// the job calls that function once for each of that many units of work.
    fn start(&self, _doing: &str, _total: Option<usize>) -> Box<dyn Fn() + Sync> {
        Box::new(|| ())
    }

    /// A warning, or a remark on what the job assumed. It may quote the file or the log unescaped.
    fn note(&self, _message: &str) {}
}

/// Reports nothing.
pub struct Silent;

impl Progress for Silent {}

impl dyn Progress + '_ {
    pub(crate) fn step<T>(&self, doing: &str, work: impl FnOnce() -> T) -> T {
        let _running = self.start(doing, None);
        work()
    }
}
