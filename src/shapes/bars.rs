//! Turning away hopeless candidates for a best N before their rows are made.

use std::collections::BinaryHeap;

use crate::record::field::Field;

const SLOT_BITS: u32 = 10;
const LONGEST_NAME: usize = 14;
/// With a greater N, the heaps would take memory that nothing accounts for.
const GREATEST_COUNT: u32 = 128;

/// The best leads of the first groups met. A lead is any number that never falls as a row's rank
/// worsens. Most candidates lose on it when groups are few, which is when parsing is all the work.
#[derive(Clone)]
pub struct Bars {
    count: u32,
    slots: Vec<Slot>,
}

#[derive(Clone, Default)]
struct Slot {
    /// None until a group takes the slot, which it then keeps.
    group: Option<[u64; 2]>,
    /// The worst of `leads`, once they are N.
    bar: u64,
    leads: BinaryHeap<u64>,
}

impl Bars {
    pub fn new(count: u32) -> Self {
        Self { count, slots: vec![Slot::default(); 1 << SLOT_BITS] }
    }

    /// Whether N candidates of the group that `part` and `name` make have had a better lead. If
    /// not, this one must be emitted.
    #[inline(always)]
    pub fn is_beaten(&mut self, part: u8, name: Field<'_>, lead: u64) -> bool {
        if name.len() > LONGEST_NAME || self.count > GREATEST_COUNT {
            return false;
        }
        let head = name.head();
        let group =
            [head as u64, (head >> 64) as u64 | (name.len() as u64) << 48 | u64::from(part) << 56];
        let hash = (group[0] ^ group[1].rotate_left(29)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let slot = &mut self.slots[(hash >> (64 - SLOT_BITS)) as usize];
        let [low, high] = *slot.group.get_or_insert(group);
        if low != group[0] || high != group[1] {
            return false;
        } else if lead > slot.bar && slot.leads.len() == self.count as usize {
            return true;
        }
        slot.admit(lead, self.count);
        false
    }
}

impl Slot {
    #[inline(never)]
    fn admit(&mut self, lead: u64, count: u32) {
        if self.leads.len() == count as usize {
            self.leads.pop();
        }
        self.leads.push(lead);
        self.bar = self.leads.peek().copied().unwrap_or(lead);
    }
}
