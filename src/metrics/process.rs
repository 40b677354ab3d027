//! What this process uses. Only Linux tells.

use prometheus::{IntGauge, Registry};

pub(super) fn register(registry: &Registry) -> prometheus::Result<()> {
    let cores = IntGauge::new("process_cpu_cores", "Cores that this process may use.")?;
    cores.set(std::thread::available_parallelism().map_or(1, usize::from) as i64);
    #[cfg(target_os = "linux")]
    {
        registry.register(Box::new(
            prometheus::process_collector::ProcessCollector::for_self(),
        ))?;
        registry.register(Box::new(linux::CpuTimes::new()?))?;
    }
    registry.register(Box::new(cores))
}

#[cfg(target_os = "linux")]
mod linux {
    use prometheus::core::{Collector, Desc};
    use prometheus::proto::MetricFamily;
    use prometheus::{Counter, Opts};

    /// The standard collector gives only the sum of user and system time, in whole seconds.
    pub struct CpuTimes([Counter; 2]);

    const OPTS: [(&str, &str); 2] = [
        ("process_cpu_user_seconds_total", "Cpu time in user mode."),
        (
            "process_cpu_system_seconds_total",
            "Cpu time in the kernel.",
        ),
    ];

    impl CpuTimes {
        pub fn new() -> prometheus::Result<Self> {
            let [user, system] = OPTS.map(|(name, help)| Counter::with_opts(Opts::new(name, help)));
            Ok(Self([user?, system?]))
        }
    }

    impl Collector for CpuTimes {
        fn desc(&self) -> Vec<&Desc> {
            self.0.iter().flat_map(Counter::desc).collect()
        }

        fn collect(&self) -> Vec<MetricFamily> {
            // New counters each time, so that two scrapes at once cannot add to each other.
            let (Ok(Self(counters)), Ok(stat)) = (
                Self::new(),
                procfs::process::Process::myself().and_then(|process| process.stat()),
            ) else {
                return Vec::new();
            };
            for (counter, ticks) in counters.iter().zip([stat.utime, stat.stime]) {
                counter.inc_by(ticks as f64 / procfs::ticks_per_second() as f64);
            }
            counters.iter().flat_map(Counter::collect).collect()
        }
    }
}
