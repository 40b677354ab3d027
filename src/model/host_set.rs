//! A set of hosts, one bit for each.

use super::HostId;

const BITS: usize = u64::BITS as usize;

/// It tells of the first so many hosts. Any later one, such as a plan adds, counts as a member.
#[derive(Clone, Default)]
pub struct HostSet {
    /// Without the zeros at the end.
    words: Vec<u64>,
    told_of: usize,
}

impl HostSet {
    pub const ALL: Self = Self {
        words: Vec::new(),
        told_of: 0,
    };

    /// The hosts whose count is above zero.
    pub fn with_any(counts: &[u32]) -> Self {
        // Bytes first, which vectorizes. The product then gathers the lowest bit of eight into one
        // byte.
        const GATHER: u64 = 0x0102_0408_1020_4080;
        let mut bytes: Vec<u8> = counts.iter().map(|&count| u8::from(count > 0)).collect();
        bytes.resize(counts.len().next_multiple_of(BITS), 0);
        let (eights, _) = bytes.as_chunks();
        let gather =
            |eight: &[u8; 8]| (u64::from_le_bytes(*eight).wrapping_mul(GATHER) >> 56) as u8;
        let packed: Vec<u8> = eights.iter().map(gather).collect();
        let mut words: Vec<_> = packed
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u64::from_le_bytes)
            .collect();
        while words.pop_if(|word| *word == 0).is_some() {}
        words.shrink_to_fit();
        Self {
            words,
            told_of: counts.len(),
        }
    }

    /// Of the hosts that it tells of.
    pub fn count(&self) -> u64 {
        self.words
            .iter()
            .map(|word| u64::from(word.count_ones()))
            .sum()
    }

    pub fn contains(&self, host: HostId) -> bool {
        let word = self.words.get(host.index() / BITS).unwrap_or(&0);
        host.index() >= self.told_of || word >> (host.index() % BITS) & 1 == 1
    }

    /// In rising order, in a cluster of so many hosts.
    pub fn iter(&self, hosts: usize) -> impl Iterator<Item = HostId> {
        let members = self.words.iter().enumerate().flat_map(|(number, &word)| {
            let without_lowest = |&rest: &u64| Some(rest & rest.wrapping_sub(1));
            let rests = std::iter::successors(Some(word), without_lowest);
            let rests = rests.take_while(|&rest| rest != 0);
            rests.map(move |rest| number * BITS + rest.trailing_zeros() as usize)
        });
        members.chain(self.told_of..hosts).map(HostId::new)
    }

    /// Whether it shares a host with `other`, which tells of the whole cluster.
    pub fn overlaps(&self, other: &Self) -> bool {
        let mut pairs = self.words.iter().zip(&other.words);
        let others_last = other.words.last().map(|word| {
            let in_word = word.ilog2() as usize;
            (other.words.len() - 1) * BITS + in_word
        });
        pairs.any(|(own, others)| own & others != 0)
            || others_last.is_some_and(|last| last >= self.told_of)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(members: &[usize], hosts: usize) -> HostSet {
        let counts: Vec<_> = (0..hosts)
            .map(|host| members.contains(&host).into())
            .collect();
        HostSet::with_any(&counts)
    }

    #[test]
    fn hosts_that_are_added_later_are_members() {
        let members: Vec<_> = set(&[0, 63, 64], 130)
            .iter(132)
            .map(HostId::index)
            .collect();
        assert_eq!(members, [0, 63, 64, 130, 131]);
        assert!(set(&[3], 70).overlaps(&set(&[70], 71)));
        assert!(!set(&[3], 70).overlaps(&set(&[69], 71)));
        assert!(set(&[3, 69], 70).overlaps(&set(&[69], 71)));
        assert!(!HostSet::ALL.overlaps(&set(&[], 71)));
    }
}
