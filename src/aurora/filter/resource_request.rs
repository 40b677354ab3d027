//! What one instance needs, and how many of them go into an offer.

use crate::aurora::job::{DEFAULT_EXECUTOR, Job};
use crate::aurora::resources::{ResourceBag, ResourceType, as_mesos_prints};
use crate::aurora::snapshot::{Agents, Free, FreeColumns, Snapshot, TaskKind};
use crate::model::{HostId, PerHost, Thousandths};

/// So many agents' rooms stay in the processor's nearest cache from one resource to the next.
const BLOCK: usize = 2048;

/// A count of instances and the resource that runs out first, packed so that the lesser of two is
/// the tighter.
///
/// It is signed because every x86 can compare vectors of signed numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Room(i32);

impl Room {
    const ENDLESS: Self = Self(i32::MAX);
    const RESOURCE_BITS: u32 = 3;

    #[inline]
    fn new(count: i32, scarcest: ResourceType) -> Self {
        Self(count.min(i32::MAX >> Self::RESOURCE_BITS) << Self::RESOURCE_BITS | scarcest as i32)
    }

    #[inline]
    fn tighter(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    #[inline]
    pub fn count(self) -> u32 {
        self.0 as u32 >> Self::RESOURCE_BITS
    }

    /// An index into [`ResourceType::ALL`].
    #[inline]
    pub(super) fn scarcest(self) -> u8 {
        (self.0 & ((1 << Self::RESOURCE_BITS) - 1)) as u8
    }
}

/// Division by a fixed amount as a multiplication and a shift, which vectorize.
///
/// To divide by 3, multiply by 2³³/3, rounded up, and drop 33 bits. The rounding adds less than
/// `1 / need` to the quotient of any amount up to [`Free::MOST`], so it never reaches the next
/// whole number.
#[derive(Clone, Copy)]
struct Divisor {
    resource: ResourceType,
    multiplier: u32,
    shift: u32,
}

impl Divisor {
    fn new(resource: ResourceType, need: u64) -> Self {
        if need > Free::MOST.into() {
            return Self {
                resource,
                multiplier: 0,
                shift: 0,
            };
        }
        let shift = need.next_power_of_two().ilog2();
        Self {
            resource,
            multiplier: (1_u64 << (31 + shift)).div_ceil(need) as u32,
            shift,
        }
    }

    /// Unless an exact fit `fits`, the multiplier is rounded down instead, which takes one off a
    /// whole quotient alone.
    #[inline]
    fn on_exact_fit(self, fits: bool) -> Self {
        Self {
            multiplier: self.multiplier.saturating_sub((!fits).into()),
            ..self
        }
    }

    #[inline]
    fn room(self, free: u32) -> Room {
        // Doubled, so that the first 31 bits to drop become the lower half of the product.
        let upper_half = ((u64::from(free << 1) * u64::from(self.multiplier)) >> 32) as u32;
        Room::new((upper_half >> self.shift) as i32, self.resource)
    }
}

pub struct ResourceRequest<'a> {
    pub kind: TaskKind,
    /// One instance, executor included.
    pub needs: ResourceBag,
    agents: &'a Agents,
    divisors: Vec<Divisor>,
    /// The double that Aurora compares with an offer's cpus.
    exact_cpus: f64,
    /// Whether that double fits in just `needs` thousandths. 0.16 + 0.25 does not fit in 0.41.
    last_thousandth_fits: bool,
}

impl<'a> ResourceRequest<'a> {
    /// A running task may name an executor that is not configured here. It then pays for the
    /// default one.
    pub fn of(snapshot: &'a Snapshot, job: &'a Job) -> Self {
        let executors = &snapshot.policy.executors;
        let overhead = job
            .executor
            .as_ref()
            .and_then(|name| executors.get(name).or(executors.get(DEFAULT_EXECUTOR)));
        let overhead = overhead.copied().unwrap_or_default();
        let needs = job.resources + overhead;
        let exact_cpus = job.exact_cpus + Thousandths(overhead[ResourceType::Cpus]).to_f64();

        Self {
            kind: snapshot.tier_of(job).kind(),
            needs,
            agents: &snapshot.agents,
            divisors: needs
                .present()
                .map(|(resource, need)| Divisor::new(resource, need))
                .collect(),
            exact_cpus,
            last_thousandth_fits: exact_cpus
                <= as_mesos_prints(Thousandths(needs[ResourceType::Cpus])),
        }
    }

    pub fn room(&self, agent: HostId, free: ResourceBag) -> Room {
        let rooms = self
            .divisors
            .iter()
            .map(|divisor| self.room_in(divisor, agent, free[divisor.resource]));
        rooms.min().unwrap_or(Room::ENDLESS)
    }

    /// The count of [`Self::room`], for a simulation. That asks millions of times, and mostly gets
    /// a no, so this ends at the first resource that is short.
    #[inline]
    pub fn count(&self, agent: HostId, free: &Free) -> u32 {
        let mut count = Room::ENDLESS.count();
        for divisor in &self.divisors {
            let amount = free.get(self.kind.column(divisor.resource));
            count = count.min(self.room_in(divisor, agent, amount).count());
            if count == 0 {
                break;
            }
        }
        count
    }

    pub(super) fn has_enough(
        &self,
        resource: ResourceType,
        agent: HostId,
        free: ResourceBag,
    ) -> bool {
        let mut divisors = self
            .divisors
            .iter()
            .filter(|divisor| divisor.resource == resource);
        divisors.all(|divisor| self.room_in(divisor, agent, free[resource]).count() > 0)
    }

    #[inline(always)]
    fn room_in(&self, divisor: &Divisor, agent: HostId, free: u64) -> Room {
        let amount = free.min(Free::MOST.into()) as u32;
        let exact_fits =
            divisor.resource != ResourceType::Cpus || self.last_thousandth_fits_on(agent, amount);
        divisor.on_exact_fit(exact_fits).room(amount)
    }

    /// [`Self::room`] for every agent.
    pub(super) fn rooms(&self, free: &FreeColumns) -> PerHost<Room> {
        self.rooms_by(free, |divisor, exact_fits| {
            let divisor = divisor.on_exact_fit(exact_fits);
            move |amount| divisor.room(amount)
        })
    }

    /// The same, but only as none or one. Comparing is several times as quick as dividing.
    pub(super) fn rooms_for_one(&self, free: &FreeColumns) -> PerHost<Room> {
        self.rooms_by(free, |Divisor { resource, .. }, exact_fits| {
            let too_little =
                (self.needs[resource] - u64::from(exact_fits)).min(Free::MOST.into()) as i32;
            move |amount| Room::new((amount as i32 > too_little).into(), resource)
        })
    }

    /// `rule` makes the function from an amount to its room, given whether an exact fit does fit.
    fn rooms_by<F: Fn(u32) -> Room>(
        &self,
        free: &FreeColumns,
        rule: impl Fn(Divisor, bool) -> F,
    ) -> PerHost<Room> {
        let mut rooms = vec![Room::ENDLESS; self.agents.len()];
        for (block, rooms) in rooms.chunks_mut(BLOCK).enumerate() {
            for &divisor in &self.divisors {
                let room_in = rule(
                    divisor,
                    divisor.resource != ResourceType::Cpus || self.last_thousandth_fits,
                );
                let amounts = &free.column(self.kind, divisor.resource)[block * BLOCK..];
                for (room, &amount) in rooms.iter_mut().zip(amounts) {
                    *room = room_in(amount).tighter(*room);
                }
            }
        }

        let cpus = free.column(self.kind, ResourceType::Cpus);
        let mut rooms = PerHost::from(rooms);
        for &agent in self.agents.split_cpus() {
            if self.uses_last_thousandth(cpus[agent.index()]) {
                rooms[agent] = self.room(agent, free.get(agent).seen_by(self.kind));
            }
        }
        rooms
    }

    /// Whether any amounts that hold this request hold `other` too.
    pub fn covers(&self, other: &Self) -> bool {
        self.kind == other.kind
            && other.needs.less(self.needs).is_zero()
            && other.exact_cpus <= self.exact_cpus
    }

    fn uses_last_thousandth(&self, cpus: u32) -> bool {
        u64::from(cpus).is_multiple_of(self.needs[ResourceType::Cpus])
    }

    /// Where cpus come in several entries, Aurora adds up what is left of each in doubles: 0.1 +
    /// 0.7 is below 0.8.
    #[inline]
    fn last_thousandth_fits_on(&self, agent: HostId, cpus: u32) -> bool {
        let is_split = self.agents.split_cpus().binary_search(&agent).is_ok();
        if is_split && self.uses_last_thousandth(cpus) {
            return self.entries_add_up(agent);
        }
        self.last_thousandth_fits
    }

    #[cold]
    fn entries_add_up(&self, agent: HostId) -> bool {
        let mut wanted = self.needs[ResourceType::Cpus];
        let mut left = 0.0;
        for entry in self.agents.cpus_last_used_first(agent, self.kind) {
            let part = entry.0.min(wanted);
            left += as_mesos_prints(Thousandths(part));
            wanted -= part;
        }
        self.exact_cpus <= left + as_mesos_prints(Thousandths(wanted))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multiplying_by_the_reciprocal_is_division() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let (need, free) = (
                1 + (random.u64(..1 << 34) >> random.u32(..34)),
                random.u32(..=Free::MOST) >> random.u32(..31),
            );
            let divisor = Divisor::new(ResourceType::Ram, need);
            for free in [free, free - (u64::from(free) % need) as u32, Free::MOST] {
                let quotient = |free: u32| {
                    Room::new((u64::from(free) / need) as i32, ResourceType::Ram).count()
                };
                assert_eq!(
                    divisor.room(free).count(),
                    quotient(free),
                    "{free} / {need}"
                );
                let inexact = divisor.on_exact_fit(false);
                assert_eq!(
                    inexact.room(free).count(),
                    quotient(free.saturating_sub(1)),
                    "{free} / {need}"
                );
            }
        }
    }
}
