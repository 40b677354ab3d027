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
        let word = |counts: &[u32]| {
            let last_first = counts.iter().rev();
            last_first.fold(0, |word, &count| word << 1 | u64::from(count > 0))
        };
        let mut words: Vec<u64> = counts.chunks(BITS).map(word).collect();
        while words.pop_if(|word| *word == 0).is_some() {}
        words.shrink_to_fit();
        Self {
            words,
            told_of: counts.len(),
        }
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
