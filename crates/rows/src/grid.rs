//! Records of one size. They are dealt to the shards in turn. Short ones share a row, and long
//! ones take a whole number of rows.

/// How records of one size lie in rows of another.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub(crate) record_bytes: usize,
    pub(crate) row_bytes: usize,
}

impl Grid {
    /// `payload_bytes` gives the room in a row, given the number of rows that `rows_in` counts.
    pub(crate) fn fitting(
        record_bytes: usize,
        payload_bytes: impl Fn(usize) -> usize,
        rows_in: impl Fn(Self) -> usize,
    ) -> Self {
        let grid_for = |rows| match payload_bytes(rows) {
            payload if record_bytes <= payload => {
                Grid { record_bytes, row_bytes: payload - payload % record_bytes }
            }
            payload => Grid { record_bytes, row_bytes: payload },
        };
        // More rows mean longer paths, which mean more rows; this settles in a step or two.
        let mut rows = 1;
        while let needed = rows_in(grid_for(rows))
            && needed > rows
        {
            rows = needed;
        }
        grid_for(rows)
    }

    pub(crate) fn span(self) -> usize {
        self.record_bytes.div_ceil(self.row_bytes)
    }

    pub(crate) fn records_per_span(self) -> u64 {
        (self.row_bytes / self.record_bytes).max(1) as u64
    }

    pub(crate) fn rows_for(self, records: u64, shards: usize) -> u64 {
        let spans = records.div_ceil(shards as u64).div_ceil(self.records_per_span());
        spans.max(1).saturating_mul(self.span() as u64)
    }

    /// A record's shard, its home, and its offset from the start of that row.
    pub(crate) fn place(self, index: u64, shards: usize) -> (usize, usize, usize) {
        let (shard, nth) = (index % shards as u64, index / shards as u64);
        let (group, slot) = (nth / self.records_per_span(), nth % self.records_per_span());
        (shard as usize, group as usize * self.span(), slot as usize * self.record_bytes)
    }
}
