//! Finds which of several hundred plain texts occur in a line.
//!
//! Every byte of a log passes through here. An Aho-Corasick automaton must finish one byte
//! before it can start the next; hashing each position on its own lets the CPU overlap
//! them, and leaves no automaton to build at start-up.

/// How many leading bytes of an anchor are hashed, and so the least that one may have.
pub const SHORTEST_ANCHOR: usize = 6;
const SLOT_BITS: u32 = 16;

/// Texts, each with a `T` that names its owner.
pub struct Anchors<T> {
    /// For each hash, an index into `buckets`. Nearly all are 0, the empty bucket.
    slots: Box<[u16; 1 << SLOT_BITS]>,
    buckets: Vec<Vec<(String, T)>>,
}

impl<T: Copy> Anchors<T> {
    /// Fails on an anchor that is too short to hash.
    pub fn new(anchors: impl IntoIterator<Item = (String, T)>) -> Result<Self, String> {
        let mut slots = Box::new([0; 1 << SLOT_BITS]);
        let mut buckets = vec![Vec::new()];
        for (text, owner) in anchors {
            let head = (text.as_bytes().get(..SHORTEST_ANCHOR))
                .ok_or_else(|| format!("the plain text `{text}` of a pattern is too short"))?;
            let slot = &mut slots[hash(head.iter().fold(0, shift_in))];
            if *slot == 0 {
                *slot = u16::try_from(buckets.len()).map_err(|_| "too many patterns")?;
                buckets.push(Vec::new());
            }
            buckets[usize::from(*slot)].push((text, owner));
        }
        Ok(Self { slots, buckets })
    }

    /// Calls `found` for each occurrence of each anchor.
    pub fn find(&self, line: &[u8], mut found: impl FnMut(T)) {
        let Some((head, rest)) = line.split_at_checked(SHORTEST_ANCHOR - 1) else {
            return;
        };
        let mut recent = head.iter().fold(0, shift_in);
        for (start, byte) in rest.iter().enumerate() {
            recent = shift_in(recent, byte);
            let bucket = self.slots[hash(recent)];
            if bucket != 0 {
                for (text, owner) in &self.buckets[usize::from(bucket)] {
                    if line[start..].starts_with(text.as_bytes()) {
                        found(*owner);
                    }
                }
            }
        }
    }
}

fn shift_in(recent: u64, byte: &u8) -> u64 {
    recent << 8 | u64::from(*byte)
}

/// Fibonacci hashing of the last [`SHORTEST_ANCHOR`] bytes; the shift discards older ones.
fn hash(recent: u64) -> usize {
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15 << (64 - 8 * SHORTEST_ANCHOR);
    (recent.wrapping_mul(MULTIPLIER) >> (64 - SLOT_BITS)) as usize
}
