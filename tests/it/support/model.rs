//! Clusters and jobs in a line of text each, and Aurora's formats for them, written apart from the
//! product's own.

use std::collections::BTreeMap;

use headroom::harness::Files;
use serde_json::{Value, json};

/// Thousandths of a cpu, MB of ram, MB of disk, ports and gpus.
pub type Amounts = [u64; 5];
const NAMES: [&str; 5] = ["cpus", "mem", "disk", "ports", "gpus"];

#[derive(Clone, Debug, Default)]
pub struct Agent {
    pub name: String,
    /// All zeros is no offer.
    pub free: Amounts,
    pub attributes: Vec<(String, String)>,
    /// `SCHEDULED`, `DRAINING`, `DRAINED` or empty.
    pub mode: String,
    pub tasks: Vec<Job>,
}

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub key: String,
    pub instances: Option<u64>,
    pub wants: Amounts,
    /// Without one it is a Docker task, and the numbers stay round.
    pub executor: bool,
    pub tier: Option<String>,
    pub priority: i64,
    /// In Aurora's strings.
    pub constraints: Vec<(String, String)>,
}

fn set_amount(amounts: &mut Amounts, name: &str, value: &str) -> bool {
    let Some(index) = NAMES.iter().position(|known| *known == name) else {
        return false;
    };
    amounts[index] =
        (value.parse::<f64>().unwrap() * if index == 0 { 1000.0 } else { 1.0 }).round() as u64;
    true
}

/// `"a cpus=4 rack=r1 DRAINING"`. It gets `host=a`, and plenty of the rest unless it has no cpus,
/// and so no offer.
pub fn agent(line: &str) -> Agent {
    let mut words = line.split(' ');
    let name = words.next().unwrap().to_owned();
    let free = if line.contains("cpus=") {
        [0, 1 << 20, 1 << 20, 1000, 0]
    } else {
        [0; 5]
    };
    let mut agent = Agent {
        attributes: vec![("host".into(), name.clone())],
        name,
        free,
        ..Agent::default()
    };
    for word in words {
        match word.split_once('=') {
            Some((name, value)) if set_amount(&mut agent.free, name, value) => {}
            Some((name, value)) => agent.attributes.push((name.into(), value.into())),
            None => agent.mode = word.into(),
        }
    }
    agent
}

/// `"www/prod/web instances=3 cpus=1 tier=preferred rack=limit:2 executor"`.
pub fn job(line: &str) -> Job {
    let mut job = Job {
        key: "www/prod/new".into(),
        wants: [0, 1, 1, 0, 0],
        ..Job::default()
    };
    for word in line.split(' ') {
        match word.split_once('=') {
            Some((name, value)) if set_amount(&mut job.wants, name, value) => {}
            Some(("instances", value)) => job.instances = value.parse().ok(),
            Some(("tier", value)) => job.tier = Some(value.into()),
            Some(("priority", value)) => job.priority = value.parse().unwrap(),
            Some((name, value)) => job.constraints.push((name.into(), value.into())),
            None if word == "executor" => job.executor = true,
            None => job.key = word.into(),
        }
    }
    job
}

impl Agent {
    pub fn running(mut self, count: usize, line: &str) -> Self {
        self.tasks.extend(std::iter::repeat_n(job(line), count));
        self
    }

    pub fn values(&self, name: &str) -> Vec<&str> {
        self.attributes
            .iter()
            .filter(|(other, _)| other == name)
            .map(|(_, value)| value.as_str())
            .collect()
    }

    pub fn offer(&self) -> Value {
        let resources =
            NAMES.into_iter().zip(self.free).filter(|(_, amount)| *amount > 0).map(|(name, amount)| match name {
                "ports" => json!({"name": name, "type": "RANGES", "ranges": {"range": [{"begin": 1, "end": amount}]}}),
                "cpus" => {
                    json!({"name": name, "type": "SCALAR", "scalar": {"value": as_mesos_prints(amount)}, "role": "*"})
                }
                _ => json!({"name": name, "type": "SCALAR", "scalar": {"value": amount}}),
            });
        let attributes = self
            .attributes
            .iter()
            .map(|(name, value)| json!({"name": name, "type": "TEXT", "text": {"value": value}}));
        json!({
            "id": {"value": format!("offer-{}", self.name)},
            "agent_id": {"value": format!("id-{}", self.name)},
            "hostname": self.name,
            "resources": resources.collect::<Value>(),
            "attributes": attributes.collect::<Value>(),
        })
    }
}

pub fn as_mesos_prints(thousandths: u64) -> f64 {
    (thousandths / 1000) as f64 + (thousandths % 1000) as f64 / 1000.0
}

impl Job {
    fn key_parts(&self) -> Value {
        ["role", "environment", "name"]
            .into_iter()
            .zip(self.key.split('/'))
            .collect()
    }

    pub fn short_form(&self) -> Value {
        let mut file = self.key_parts();
        let [cpus, ram, disk, ports, gpus] = self.wants;
        let constraints: Value = self
            .constraints
            .iter()
            .map(|(name, value)| json!({name: value}))
            .collect();
        let rest = json!({
            "instances": self.instances, "cpu": cpus as f64 / 1000.0, "ram": ram, "disk": disk, "ports": ports, "gpus": gpus,
            "tier": self.tier, "priority": self.priority, "constraints": constraints,
            "container": (!self.executor).then(|| json!({"docker": {"name": "image"}})),
        });
        let given = rest
            .as_object()
            .unwrap()
            .clone()
            .into_iter()
            .filter(|(_, value)| !value.is_null());
        file.as_object_mut().unwrap().extend(given);
        file
    }

    pub fn as_in_state(&self) -> Value {
        let union = |field: &str, value: Value| json!({"setField": field, "value": value});
        let [cpus, ram, disk, ports, gpus] = self.wants;
        let mut resources = vec![
            union("NUM_CPUS", json!(cpus as f64 / 1000.0)),
            union("RAM_MB", json!(ram)),
        ];
        resources.extend([
            union("DISK_MB", json!(disk)),
            union("NUM_GPUS", json!(gpus)),
        ]);
        resources.extend((0..ports).map(|port| union("NAMED_PORT", json!(format!("p{port}")))));
        let constraints = self.constraints.iter().map(|(name, text)| {
            let values: Vec<_> = text.trim_start_matches('!').split(',').collect();
            let constraint = match text.strip_prefix("limit:") {
                Some(limit) => union("LIMIT", json!({"limit": limit.parse::<i32>().unwrap()})),
                None => union(
                    "VALUE",
                    json!({"negated": text.starts_with('!'), "values": values}),
                ),
            };
            json!({"name": name, "constraint": constraint})
        });
        json!({
            "job": self.key_parts(), "tier": self.tier, "priority": self.priority,
            "resources": resources, "constraints": constraints.collect::<Value>(),
            "executorConfig": self.executor.then(|| json!({"name": "AuroraExecutor", "data": "secret"})),
        })
    }
}

/// The files of a saved cluster.
pub fn files(agents: &[Agent]) -> Files {
    let (mut configs, mut tasks, mut rows) = (BTreeMap::new(), BTreeMap::new(), String::new());
    for agent in agents {
        let keys: Vec<_> = agent.tasks.iter().map(|task| format!("{task:?}")).collect();
        configs.extend(
            keys.iter()
                .cloned()
                .zip(agent.tasks.iter().map(Job::as_in_state)),
        );
        tasks.extend((!keys.is_empty()).then(|| (format!("id-{}", agent.name), keys)));
        let by_name: BTreeMap<_, _> = agent
            .attributes
            .iter()
            .map(|(name, _)| (name, agent.values(name).join(",")))
            .collect();
        let attributes: Vec<_> = by_name
            .iter()
            .map(|(name, values)| format!("{name}=[{values}]"))
            .collect();
        let (name, mode) = (
            &agent.name,
            if agent.mode.is_empty() {
                "NONE"
            } else {
                &agent.mode
            },
        );
        rows += &format!(
            "<tr>\n<td><a href=\"x\">{name}</a>\n<td>id-{name}\n<td>{mode}\n<td>{}\n</tr>\n",
            attributes.join(", ")
        );
    }
    let in_mode = |mode: &'static str| agents.iter().filter(move |agent| agent.mode == mode);
    let names = |mode| {
        in_mode(mode)
            .map(|agent| agent.name.as_str())
            .collect::<Value>()
    };
    let draining: Value = in_mode("DRAINING")
        .filter(|agent| !agent.tasks.is_empty())
        .map(|agent| (&agent.name, json!(["task"])))
        .collect();
    let tier = |preemptible, revocable| json!({"preemptible": preemptible, "revocable": revocable});
    let tiers = json!({"preferred": tier(false, false), "preemptible": tier(true, false), "revocable": tier(true, true)});
    let json_files = [
        (
            "offers.json",
            agents
                .iter()
                .filter(|agent| agent.free != [0; 5])
                .map(Agent::offer)
                .collect(),
        ),
        (
            "maintenance.json",
            json!({"SCHEDULED": names("SCHEDULED"), "DRAINED": names("DRAINED"), "DRAINING": draining}),
        ),
        (
            "state.json",
            json!({"taskConfigs": configs, "agents": tasks}),
        ),
        (
            "tiers.json",
            json!({"default": "preemptible", "tiers": tiers}),
        ),
        ("pendingtasks.json", json!([])),
        (
            "quotas.json",
            json!({"www": {"cpu_cores": 10.0, "ram_mb": 100_000, "disk_mb": 100_000}}),
        ),
    ];
    let page = (
        "agents.html".into(),
        format!("<th>Maintenance mode<tbody>\n{rows}</tbody>"),
    );
    json_files
        .into_iter()
        .map(|(name, content)| (name.to_owned(), content.to_string()))
        .chain([page])
        .collect()
}
