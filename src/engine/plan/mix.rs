//! Looks for a mix of host types that is cheaper than one that works.
//!
//! The *main* type is the one that most is spent on. For each count of the other types, nearest
//! first, it takes one question to rule out all that is cheaper: with as many main hosts as the
//! rest of the money buys. Within the effort, that covers every mix.

use std::cmp::Reverse;
use std::collections::VecDeque;

use foldhash::HashSet;
use itertools::Itertools;

use super::Planner;
use super::purchase::{Found, Mix};
use super::survive::tasks_on;
use crate::model::{Result, Scheduler, Verdict};

/// The questions may go through about so many hosts and tasks in all.
const EFFORT: usize = 1_500_000;
const FEWEST_QUESTIONS: usize = 12;
const MOST_QUESTIONS: usize = 1_500;
/// What the search for the fewest main hosts counts for.
const QUESTIONS_IN_A_SEARCH: usize = 8;

impl<S: Scheduler> Planner<'_, S> {
    /// Without prices, each host costs the same.
    fn price_of(&self, kind: usize) -> u64 {
        self.plan.size_with[kind].price.map_or(1, |price| price.0)
    }

    pub(super) fn price(&self, counts: &[u32]) -> u64 {
        let each = counts.iter().enumerate();
        each.map(|(kind, &count)| self.price_of(kind) * u64::from(count))
            .sum()
    }

    /// How many of a type cost less than `price`.
    pub(super) fn most_for_less(&self, kind: usize, price: u64) -> u32 {
        u32::try_from(price.saturating_sub(1) / self.price_of(kind)).unwrap_or(u32::MAX)
    }

    /// Also returns whether every cheaper mix has been ruled out.
    pub(super) fn improve(&self, first: Mix) -> Result<(Mix, bool)> {
        let first = self.trim(first)?;
        let (best, is_cheapest) = self.search_around(first.clone())?;
        if is_cheapest || best.counts == first.counts {
            return Ok((best, is_cheapest));
        }
        Ok((self.trim(best)?, false))
    }

    /// Leaves of each type, the dearest first, only as many as are needed beside the others.
    fn trim(&self, mut mix: Mix) -> Result<Mix> {
        let bought = (0..mix.counts.len()).filter(|&kind| mix.counts[kind] > 0);
        let dearest_first = bought.sorted_by_key(|&kind| Reverse(self.price_of(kind)));
        // The count of a single type is the fewest already.
        if dearest_first.len() == 1 {
            return Ok(mix);
        }
        for kind in dearest_first {
            let fewer = self.fewest_beside(&mix.counts, kind, mix.counts[kind] - 1)?;
            mix = fewer.unwrap_or(mix);
        }
        Ok(mix)
    }

    fn search_around(&self, mut best: Mix) -> Result<(Mix, bool)> {
        let spent_on = |&kind: &usize| self.price_of(kind) * u64::from(best.counts[kind]);
        let main = (0..best.counts.len()).max_by_key(spent_on).unwrap_or(0);
        let mut start = best.counts.clone();
        start[main] = 0;
        let mut seen = HashSet::from_iter([start.clone()]);
        let mut queue = VecDeque::from([start]);

        let mut questions_left = self.questions_allowed();
        while let Some(others) = queue.pop_front() {
            if questions_left == 0 {
                return Ok((best, false));
            }
            questions_left -= 1;
            // Each type has been tried by itself.
            if others.iter().any(|&count| count > 0)
                && let Some(cheaper) = self.cheaper_with(&others, main, &best)?
            {
                best = cheaper;
                questions_left = questions_left.saturating_sub(QUESTIONS_IN_A_SEARCH);
            }
            for (kind, count) in (0..others.len())
                .filter(|&kind| kind != main)
                .flat_map(|kind| {
                    [
                        (kind, others[kind].saturating_sub(1)),
                        (kind, others[kind] + 1),
                    ]
                })
            {
                let mut next = others.clone();
                next[kind] = count;
                let is_promising =
                    count < others[kind] || self.price(&next) < self.price(&best.counts);
                if is_promising && seen.insert(next.clone()) {
                    queue.push_back(next);
                }
            }
        }
        Ok((best, true))
    }

    /// `others` with the fewest hosts of the main type that work, if that is cheaper than `best`.
    fn cheaper_with(&self, others: &[u32], main: usize, best: &Mix) -> Result<Option<Mix>> {
        let money_left = self.price(&best.counts).saturating_sub(self.price(others));
        let hosts_left = self.plan.most_to_buy.checked_sub(others.iter().sum());
        let Some(hosts_left) = hosts_left.filter(|_| money_left > 0) else {
            return Ok(None);
        };
        let most = self.most_for_less(main, money_left).min(hosts_left);
        self.fewest_beside(others, main, most)
    }

    /// The mix with the fewest hosts of one type, up to `most`, that work beside the other `counts`.
    fn fewest_beside(&self, counts: &[u32], kind: usize, most: u32) -> Result<Option<Mix>> {
        let with = |count| {
            let mut counts = counts.to_vec();
            counts[kind] = count;
            counts
        };
        if most > 0 && self.decision_with(&with(most))?.verdict != Verdict::Yes {
            return Ok(None);
        }
        let decision = self.decision_with(&with(0))?;
        if decision.verdict == Verdict::Yes {
            let counts = with(0);
            return Ok(Some(Mix { counts, decision }));
        }
        Ok(match self.search(most, decision.verdict, &with)? {
            Found::Mix(mix) => Some(mix),
            Found::Doubt(_) | Found::Nothing => None,
        })
    }

    fn questions_allowed(&self) -> usize {
        let tasks = self.plan.launches() as usize + tasks_on(self.scheduler, &self.drained);
        let evacuations = 1 + self.domains(self.scheduler).len();
        let size = self.scheduler.hosts().len() + 8 * tasks * evacuations;
        (EFFORT / size.max(1)).clamp(FEWEST_QUESTIONS, MOST_QUESTIONS)
    }
}
