//! A plan, as its file gives it.

mod parts;
mod waves;
mod write;

use itertools::Itertools;
pub use waves::read_waves;
pub use write::write_plan;

use self::parts::{read_growth, read_host_types, read_sla};
use crate::document::{Error, Field, Fields, Result, read_pools, read_selector};
use crate::model::{Code, HostType, JobKey, JobPattern, JobSpec, Plan, Pool, Selector, Warning};

const KEYS: [&str; 14] = [
    "add",
    "drain",
    "stop",
    "jobs",
    "sequence",
    "admit",
    "together",
    "size_with",
    "grow",
    "survive",
    "ignore",
    "sla",
    "at_once",
    "retire",
];
const MAX_JOBS: usize = 2_000;
/// Each takes a plan of its own.
const MAX_QUEUED_JOBS: usize = 200;
const MAX_GROWTHS: usize = 200;
const MAX_CHANGES: usize = 10_000;
/// Each attribute that a job asks about costs a column as long as the cluster.
const MAX_VIRTUAL_ATTRIBUTES: usize = 128;
const MAX_VIRTUAL_HOSTS_MB: usize = 32;

/// `read_job` reads one of its `jobs`, which is several if it is a gang.
pub fn read_plan<Job: JobSpec>(
    file: &Field<'_>,
    read_job: impl Fn(&Field<'_>) -> Result<Vec<Job>>,
) -> Result<Plan<Job>> {
    if let Some(field) = waves::OWN_KEYS.iter().find_map(|key| file.entry(key)) {
        return Err(field.invalid(
            "has no place in a plan; ask about it with `headroom waves`, or at /v1/drain-waves",
        ));
    }
    read_rest_as_plan(file.fields()?, read_job)
}

fn read_rest_as_plan<Job: JobSpec>(
    mut fields: Fields<'_>,
    read_job: impl Fn(&Field<'_>) -> Result<Vec<Job>>,
) -> Result<Plan<Job>> {
    let add = read_pools(&list(&mut fields, "add", MAX_CHANGES)?, Pool::MOST_HOSTS)?;
    let drain = selectors(&mut fields, "drain")?;
    let stop: Vec<_> = list(&mut fields, "stop", MAX_CHANGES)?
        .iter()
        .map(read_key)
        .try_collect()?;
    let jobs: Vec<_> = list(&mut fields, "jobs", MAX_JOBS)?
        .iter()
        .map(read_job)
        .flatten_ok()
        .try_collect()?;
    let sequence = fields.flag(&["sequence"])?;
    let admit = fields.flag(&["admit"])?;
    let together = fields.string(&["together"])?;
    let size_with = fields
        .read(&["size_with"], |types| read_host_types(types, add.len()))?
        .unwrap_or_default();
    let grow: Vec<_> = list(&mut fields, "grow", MAX_GROWTHS)?
        .iter()
        .map(read_growth)
        .try_collect()?;
    let survive = fields.string(&["survive"])?;
    let ignore: Vec<_> = list(&mut fields, "ignore", JobPattern::MOST)?
        .iter()
        .map(read_pattern)
        .try_collect()?;
    let sla = fields.read(&["sla"], read_sla)?;
    let at_once = fields.flag(&["at_once"])?;
    let retire = selectors(&mut fields, "retire")?;

    // A template's loop may have nothing to list. But with nothing to place, a plan could only say
    // yes.
    if !(jobs.is_empty() && drain.is_empty()) {
        fields.accept_blank(&["drain", "jobs"]);
    }
    fields.accept_blank(&["add", "stop", "size_with", "ignore"]);
    let mut warnings = Vec::new();
    for field in KEYS
        .iter()
        .filter_map(|key| fields.written(key))
        .filter(Field::is_empty)
    {
        warnings.push(Warning::new(
            Code::EmptyValue,
            format!("`{}` is empty, and was left out.", field.path()),
        ));
    }
    if at_once && drain.is_empty() {
        warnings.push(Warning::new(
            Code::EmptyValue,
            "`at_once` is about the hosts of `drain`, and there are none.",
        ));
    }
    if size_with.iter().any(|kind| kind.pool.count > 0) {
        warnings.push(Warning::new(
            Code::CountIgnored,
            "`size_with.count` was ignored: it is what is asked for.",
        ));
    }
    // Every key of a plan changes the answer, and a job file sent here by mistake must not be an
    // empty plan.
    fields.finish_strictly()?;

    let most_to_buy = check_pools(&add, &size_with)?;
    let stop = stop.into_iter().sorted().dedup().collect();
    let plan = Plan {
        add,
        drain,
        stop,
        jobs,
        sequence,
        admit,
        together,
        grow,
        survive,
        ignore,
        sla,
        at_once,
        retire,
        size_with,
        most_to_buy,
        warnings,
    };
    check_jobs(&plan)?;
    Ok(plan)
}

fn selectors(fields: &mut Fields<'_>, name: &'static str) -> Result<Vec<Selector>> {
    list(fields, name, MAX_CHANGES)?
        .iter()
        .map(read_selector)
        .collect()
}

fn list<'a>(fields: &mut Fields<'a>, name: &'static str, most: usize) -> Result<Vec<Field<'a>>> {
    let items = fields.items(&[name])?;
    if items.len() > most {
        return Err(Error::invalid(
            name,
            format!("a plan may list at most {most}"),
        ));
    }
    Ok(items)
}

fn read_key(key: &Field<'_>) -> Result<JobKey> {
    JobKey::from_path(key.text()?).ok_or_else(|| key.invalid("expected role/environment/name"))
}

fn read_pattern(pattern: &Field<'_>) -> Result<JobPattern> {
    JobPattern::from_path(pattern.text()?).ok_or_else(|| pattern.invalid(JobPattern::EXPECTED))
}

/// Refuses jobs that cannot be in one plan.
pub fn check_jobs<Job: JobSpec>(plan: &Plan<Job>) -> Result<()> {
    let most = Plan::<Job>::MOST_INSTANCES;
    if plan.launches() > most {
        return Err(Error::invalid(
            "jobs",
            format!("a plan may have at most {most} `instances` in all"),
        ));
    }
    let named = plan
        .jobs
        .iter()
        .map(Job::key)
        .filter(|key| key.is_complete());
    if let Some(key) = named.chain(&plan.stop).duplicates().next() {
        return Err(Error::invalid(
            "jobs",
            format!("{key} is there twice, or under `stop` too; keep one"),
        ));
    }
    if plan.admit && !(plan.size_with.is_empty() && plan.retire.is_empty() && plan.grow.is_empty())
    {
        return Err(Error::invalid(
            "admit",
            "cannot go with `size_with`, `retire` or `grow`",
        ));
    }
    let allowed = if plan.admit {
        1..=MAX_QUEUED_JOBS
    } else {
        0..=MAX_JOBS
    };
    if !allowed.contains(&plan.jobs.len()) {
        let problem = format!(
            "must be from {} to {} here, counting each part of a gang",
            allowed.start(),
            allowed.end()
        );
        return Err(Error::invalid("jobs", problem));
    }
    let problem = match plan.together.as_deref() {
        Some(_) if !plan.grow.is_empty() => "cannot go with `grow`, whose jobs run already",
        Some(_) if plan.jobs.is_empty() => "there are no `jobs` to keep together",
        Some("dedicated") => {
            "give each job a `dedicated` constraint instead, which is checked against its role"
        }
        _ => return Ok(()),
    };
    Err(Error::invalid("together", problem))
}

/// Returns how many more hosts the limits allow.
fn check_pools(add: &[Pool], size_with: &[HostType]) -> Result<u32> {
    let pools = add.iter().chain(size_with.iter().map(|kind| &kind.pool));
    if !pools.clone().map(|pool| &pool.name).all_unique() {
        return Err(Error::invalid(
            "size_with.name",
            "another pool under `add` or `size_with` has the same name",
        ));
    }
    if pools
        .clone()
        .flat_map(Pool::attribute_names)
        .unique()
        .count()
        > MAX_VIRTUAL_ATTRIBUTES
    {
        let problem = format!(
            "a plan's hosts may have {MAX_VIRTUAL_ATTRIBUTES} different `attributes` in all"
        );
        return Err(Error::invalid("add", problem));
    }
    // Fewer than the usual limit, if their names or attributes are unusually long.
    let largest = pools.map(Pool::bytes_per_host).max().unwrap_or(1);
    let most = Pool::MOST_HOSTS.min(((MAX_VIRTUAL_HOSTS_MB << 20) / largest) as u32);
    let added = add.iter().map(|pool| pool.count).sum();
    most.checked_sub(added).ok_or_else(|| {
        let problem = format!(
            "the names and attributes of a plan's hosts may take {MAX_VIRTUAL_HOSTS_MB} MB in all"
        );
        Error::invalid("add", problem)
    })
}
