//! A release train: many job files, gated as one plan for each cluster.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use itertools::Itertools;
use serde_json::json;

use super::files::{JobInFile, Reading};
use super::verdicts::{Car, Format, Leg, Verdicts};
use super::wait::{PAUSE, ask_until_settled};
use super::{Asking, FitArgs, any_cluster, exit_code, files};
use crate::api::PlanParams;
use crate::cli::backend::{Backend, Call};
use crate::cli::{holds, note, print};

/// How often a leg that fails is asked about again, with fewer files.
const MOST_ROUNDS: usize = 20;

pub async fn run(args: FitArgs) -> anyhow::Result<ExitCode> {
    let FitArgs {
        files,
        sequence,
        format,
        params,
        mut asking,
        target,
        job,
        ..
    } = args;
    let changes_a_job = params.has_size() || params.preemption || !job.into_entries()?.is_empty();
    anyhow::ensure!(
        !changes_a_job,
        "--instances, --add, --preemption and the flags of a short job are for one file, not several"
    );
    let plan_params = PlanParams {
        include_scheduled: params.include_scheduled,
        placement: params.placement,
        require: false,
        strict: params.strict,
    };

    let mut verdicts = Verdicts::default();
    let jobs = read_cars(&files::expand(&files)?, &asking, &mut verdicts)?;

    let json = target.json;
    let backend = match target.cluster() {
        Some(_) => target.connect(None).await?,
        None => target.connect_to_all().await?,
    };
    asking.wait_for_service(&backend).await?;
    anyhow::ensure!(
        any_cluster::candidates(&backend).await?.is_none(),
        "`--cluster any` is for one job, not several"
    );
    let leg = |cluster: &str, cars: Vec<Car>| {
        let mut plan = json!({"jobs": cars.iter().map(|car| &car.document).collect_vec()});
        if sequence {
            plan["sequence"] = json!(true);
        }
        let question =
            backend
                .on(Some(cluster))
                .call("plan", plan_params, Some(plan.to_string().into()))?;
        Ok(Leg::new(cluster.into(), cars, question))
    };
    for (cluster, cars) in group_by_cluster(&backend, jobs, &mut verdicts).await? {
        let cars = without_twins(cars, &mut verdicts);
        if !cars.is_empty() {
            verdicts.legs.push(leg(&cluster, cars)?);
        }
    }

    ask(&backend, &mut verdicts, &asking).await?;
    for failed in verdicts
        .legs
        .iter_mut()
        .filter(|leg| leg.ok() != Some(true))
    {
        ask_about_the_rest(&backend, failed, leg, &asking.without_hold()).await?;
    }
    let format = (!json).then(|| format.unwrap_or(Format::Table));
    show(&backend, verdicts, &asking, format).await
}

/// Each with the cluster that it names. What cannot be read goes into the verdicts.
fn read_cars(
    paths: &[PathBuf],
    asking: &Asking,
    verdicts: &mut Verdicts,
) -> anyhow::Result<Vec<(Option<String>, Car)>> {
    let mut reading = Reading::default();
    reading.namespace = asking.gate.namespace.as_deref();
    let mut found = Vec::new();
    for path in paths {
        let file = path.display().to_string();
        let jobs = reading.jobs_of(path).and_then(|jobs| {
            let can_be_held =
                asking.gate.hold.is_none() || jobs.iter().all(|job| job.key.is_complete());
            anyhow::ensure!(
                can_be_held,
                "a hold needs a `role`, an `environment` and a `name`"
            );
            Ok(jobs)
        });
        if !jobs.as_ref().is_ok_and(Vec::is_empty) {
            verdicts.files.push(file.clone());
        }
        match jobs {
            Ok(jobs) => found.extend(jobs.into_iter().map(|job| (file.clone(), job))),
            Err(error) => verdicts.add_unread(file, &error),
        }
    }
    anyhow::ensure!(
        !verdicts.files.is_empty(),
        "none of the files has a workload"
    );
    let car = |(file, job): (String, JobInFile)| {
        (
            job.cluster,
            Car {
                file,
                key: job.key,
                document: reading.with_companions(job.document),
            },
        )
    };
    Ok(found.into_iter().map(car).collect())
}

/// One fit, shown as a train is.
pub async fn run_one(
    backend: &Backend,
    question: Call,
    car: Car,
    asking: &Asking,
    format: Format,
) -> anyhow::Result<ExitCode> {
    let mut verdicts = Verdicts::default();
    verdicts.files.push(car.file.clone());
    verdicts
        .legs
        .push(Leg::new(String::new(), vec![car], question));
    ask(backend, &mut verdicts, asking).await?;
    show(backend, verdicts, asking, Some(format)).await
}

/// The service says which cluster a name stands for, since two names for one must share a plan.
async fn group_by_cluster(
    backend: &Backend,
    jobs: Vec<(Option<String>, Car)>,
    verdicts: &mut Verdicts,
) -> anyhow::Result<BTreeMap<String, Vec<Car>>> {
    let chosen = backend.cluster_names().await?;
    let mut resolved = BTreeMap::new();
    let mut by_cluster = BTreeMap::<_, Vec<_>>::new();
    for (own_cluster, car) in jobs {
        let cluster = match (&chosen[..], own_cluster) {
            ([only], _) => Ok(only.clone()),
            (_, None) => Err(format!(
                "the file has no `cluster`; give it one, or say --cluster: {}",
                chosen.join(", ")
            )),
            (_, Some(name)) => {
                if !resolved.contains_key(&name) {
                    let names = backend.on(Some(&name)).cluster_names().await;
                    resolved.insert(
                        name.clone(),
                        names
                            .map(|names| names.concat())
                            .map_err(|error| error.to_string()),
                    );
                }
                resolved[&name].clone()
            }
        };
        match cluster {
            Ok(cluster) => by_cluster.entry(cluster).or_default().push(car),
            Err(problem) => verdicts.add_unread(car.file, &anyhow::Error::msg(problem)),
        }
    }
    Ok(by_cluster)
}

/// Of two files for one job, there is no telling which is meant.
fn without_twins(mut cars: Vec<Car>, verdicts: &mut Verdicts) -> Vec<Car> {
    let named = cars.iter().filter(|car| car.key.is_complete());
    let files = named
        .map(|car| (car.key.clone(), car.file.clone()))
        .into_group_map();
    let is_twin = |car: &mut Car| files.get(&car.key).is_some_and(|files| files.len() > 1);
    for Car { file, key, .. } in cars.extract_if(.., is_twin) {
        let twins = files[&key].iter().take(2).join(" and ");
        verdicts.add_unread(file, &anyhow::anyhow!("{twins} are both {key}; keep one"));
    }
    cars
}

/// Leaves out the files that are to blame and asks again, until the rest get a yes.
async fn ask_about_the_rest(
    backend: &Backend,
    mut failed: &mut Leg,
    new_leg: impl Fn(&str, Vec<Car>) -> anyhow::Result<Leg>,
    asking: &Asking,
) -> anyhow::Result<()> {
    for _ in 0..MOST_ROUNDS {
        let cars = failed.blameless();
        if cars.is_empty() || failed.ok() == Some(true) {
            break;
        }
        let mut rest = new_leg(&failed.cluster, cars)?;
        rest.record(ask_until_settled(backend, &asking.in_full(&rest.question)?, None).await);
        failed = failed.rest.insert(Box::new(rest));
    }
    Ok(())
}

/// With a hold, it ends with every leg held or with none.
async fn ask(backend: &Backend, verdicts: &mut Verdicts, asking: &Asking) -> anyhow::Result<()> {
    let started = Instant::now();
    let time_left = || {
        asking
            .wait
            .map(|wait| wait.saturating_sub(started.elapsed()))
    };
    let is_one_step =
        asking.gate.hold.is_none() || (verdicts.legs.len() == 1 && verdicts.are_all_read());
    let first_asking = if is_one_step {
        asking.clone()
    } else {
        asking.without_hold()
    };
    let may_be_old = verdicts.legs.len() > 1 && asking.wait.is_some();
    loop {
        for leg in &mut verdicts.legs {
            leg.record(
                ask_until_settled(backend, &first_asking.in_full(&leg.question)?, time_left())
                    .await,
            );
        }
        // The first yes may have been given long before the last, so all must be given again.
        let is_final = verdicts.ok() != Some(true) || (is_one_step && !may_be_old);
        if is_final || confirm(backend, &mut verdicts.legs, asking).await? {
            return Ok(());
        }
        let is_refused = verdicts.legs.iter().any(|leg| leg.answer.is_err());
        if is_refused || time_left().is_none_or(|left| left.is_zero()) {
            return Ok(());
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// Asks each leg once more, with its hold. Returns whether all got a yes. If not, it has released
/// what it took.
async fn confirm(backend: &Backend, legs: &mut [Leg], asking: &Asking) -> anyhow::Result<bool> {
    let mut is_yes = true;
    for leg in legs.iter_mut() {
        leg.record(ask_until_settled(backend, &asking.in_full(&leg.question)?, None).await);
        is_yes = leg.ok() == Some(true);
        if !is_yes {
            break;
        }
    }
    if is_yes {
        return Ok(true);
    }
    for id in legs.iter_mut().filter_map(Leg::take_hold) {
        if let Err(error) = holds::release_one(backend, &id).await {
            note(&format!(
                "warning: hold {id} could not be released, and stays until it expires: {error:#}"
            ));
        }
    }
    Ok(false)
}

/// With no `format`, as JSON.
async fn show(
    backend: &Backend,
    mut verdicts: Verdicts,
    asking: &Asking,
    format: Option<Format>,
) -> anyhow::Result<ExitCode> {
    let Some(format) = format else {
        print(verdicts.to_json().to_string())?;
        return Ok(exit_code(verdicts.ok()));
    };
    for leg in &mut verdicts.legs {
        if let Ok(answer) = &mut leg.answer {
            asking
                .add_remedies(&mut answer.conclusion, backend, &leg.question)
                .await;
        }
    }
    print(verdicts.render(format, asking.gate.hold.is_some()))?;
    Ok(exit_code(verdicts.ok()))
}
