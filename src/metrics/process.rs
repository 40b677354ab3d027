//! The cpu and memory that this process uses. All but the number of cores are known only on Linux.

use prometheus::{IntGauge, Registry};

pub(super) fn register(registry: &Registry) -> prometheus::Result<()> {
    let cores = IntGauge::new("process_cpu_cores", "Cores that this process may use.")?;
    let core_count = std::thread::available_parallelism().map_or(1, usize::from);
    cores.set(core_count as i64);
    #[cfg(target_os = "linux")]
    {
        let standard = prometheus::process_collector::ProcessCollector::for_self();
        registry.register(Box::new(standard))?;
        registry.register(Box::new(linux::CpuTimes::new()?))?;
    }
    registry.register(Box::new(cores))
}

#[cfg(target_os = "linux")]
mod linux {
    use prometheus::Counter;
    use prometheus::core::{Collector, Desc};
    use prometheus::proto::MetricFamily;

    /// The standard collector gives only the sum of user and system time, in whole seconds.
    pub struct CpuTimes {
        user: Counter,
        system: Counter,
    }

    impl CpuTimes {
        pub fn new() -> prometheus::Result<Self> {
            let user = Counter::new("process_cpu_user_seconds_total", "Cpu time in user mode.")?;
            let system = Counter::new(
                "process_cpu_system_seconds_total",
                "Cpu time in the kernel.",
            )?;
            Ok(Self { user, system })
        }

        /// Makes new counters each time, so that two scrapes at once cannot add to each other.
        fn measure() -> Option<Self> {
            let process = procfs::process::Process::myself().ok()?;
            let stat = process.stat().ok()?;
            let ticks_per_second = procfs::ticks_per_second() as f64;
            let times = Self::new().ok()?;
            times.user.inc_by(stat.utime as f64 / ticks_per_second);
            times.system.inc_by(stat.stime as f64 / ticks_per_second);
            Some(times)
        }
    }

    impl Collector for CpuTimes {
        fn desc(&self) -> Vec<&Desc> {
            [self.user.desc(), self.system.desc()].concat()
        }

        fn collect(&self) -> Vec<MetricFamily> {
            let Some(times) = Self::measure() else {
                return Vec::new();
            };
            [times.user.collect(), times.system.collect()].concat()
        }
    }
}
